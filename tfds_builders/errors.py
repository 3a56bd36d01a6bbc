"""The error of the builders and their parsers."""


class DatasetError(ValueError):
    """A dataset's file is missing, damaged or ambiguous. The message is one line, with the remedy."""
