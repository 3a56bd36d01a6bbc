"""The commands' cache of compiled programs, which mends itself."""

import glob
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs

CACHE_BYTES = 2**30
ENTRY, LAST_USE = "-cache", "-atime"  # how the names of an entry's two files end
UNREADABLE = "Error reading persistent compilation cache entry for '([^']+)'"


def cache_compiled_programs() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is not None:  # the user's own choice
        return
    folder = platformdirs.user_cache_path("jaxbearing")
    with suppress(OSError):  # a read-only home only costs time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        _mend_half_written(folder)
        _drop_unreadable(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _mend_half_written(folder: Path) -> None:
    """A killed run can leave an entry without its time of last use, after which JAX would cache no more."""
    for entry in folder.glob(f"*{ENTRY}"):
        with suppress(OSError):  # another run may just have removed it
            entry.with_name(entry.name.removesuffix(ENTRY) + LAST_USE).touch()


def _drop_unreadable(folder: Path) -> None:
    """JAX warns of a damaged entry and compiles anew, but never writes over an entry. So remove it then."""
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        if program := re.match(UNREADABLE, str(message)):
            for entry in folder.glob(f"{glob.escape(program[1])}-*{ENTRY}"):
                with suppress(OSError):
                    entry.unlink()
        else:
            show(message, *details, **named)

    warnings.filterwarnings("always", UNREADABLE)
    warnings.showwarning = drop_or_show
