"""Raise it for every release: a run resumes on other traced code only if another release began it."""

VERSION = "0.4.0"
