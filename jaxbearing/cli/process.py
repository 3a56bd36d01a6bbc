"""What a command may do to its process, and a library may not."""

import ctypes
import os
import platform
from contextlib import suppress

import jax

from jaxbearing.cli.compilation_cache import cache_compiled_programs

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4  # from glibc's malloc.h


def set_up(devices: int | None = None) -> None:
    """Call before JAX first computes anything."""
    keep_freed_memory()
    dispatch_synchronously()
    cache_compiled_programs()
    if devices and devices > 1:
        # JAX shows a CPU as one device unless told otherwise before it starts.
        with suppress(RuntimeError):  # already started, by the program that called us
            jax.config.update("jax_num_cpu_devices", min(devices, max(2, os.cpu_count() or 1)))


def dispatch_synchronously() -> None:
    """Run each CPU program in the thread that calls it. JAX reads this setting once, when it starts.

    Handing a program to XLA's thread takes longer than one window does. Also, only the main thread's heap
    can keep a buffer of over 64 MB, which a training step needs.
    """
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def keep_freed_memory() -> None:
    """XLA frees its large buffers after every call, and glibc would fault their pages in again each time."""
    if platform.libc_ver()[0] == "glibc":
        # The padding keeps each thread's heaps too. One arena for all threads would slow compiling down.
        for option, value in ((M_TRIM_THRESHOLD, 2**29), (M_MMAP_MAX, 0), (M_TOP_PAD, 2**27)):
            ctypes.CDLL(None).mallopt(option, value)
