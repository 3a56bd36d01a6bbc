"""Refuses a transform in a forked process, where it would wait for ever for threads that were not copied."""

import os
import sys
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")
FORKED_WITHOUT_EXEC = 0x40


def backends_are_initialized() -> bool:
    """JAX has no public way to ask without starting. If it drops this one, only the guard is lost."""
    return getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", bool)()


def _has_lost_its_threads() -> bool:
    """On Linux, whether JAX has started and this is a fork without the threads that JAX gives names to."""
    with suppress(OSError):
        flags = int((PROCESS / "stat").read_bytes().rpartition(b")")[2].split()[6])
        if flags & FORKED_WITHOUT_EXEC and backends_are_initialized():
            return not any(name.read_bytes().startswith(b"tf_") for name in PROCESS.glob("task/*/comm"))
    return False


def _before_fork() -> None:
    global _had_started
    _had_started = backends_are_initialized()


def _after_fork() -> None:
    global _is_forked
    _is_forked = _had_started


_had_started = False
_is_forked = _has_lost_its_threads()  # a worker may be the first to import this module
if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def refuse_if_forked() -> None:
    if _is_forked:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX had started; start workers with spawn, as "
            'in DataLoader(..., multiprocessing_context="spawn") or multiprocessing.get_context("spawn")'
        )
