"""Writing into users' folders without losing what is there."""

import os
from collections.abc import Set
from pathlib import Path

from jaxbearing.errors import DataError

PARTIAL = ".partial"


def require_free(folder: Path, ignoring: Set[str] = frozenset()) -> None:
    """Refuse a folder that holds anything but the entries in `ignoring`, or that cannot be written."""
    if folder.exists() and not (folder.is_dir() and {path.name for path in folder.iterdir()} <= ignoring):
        raise DataError(
            f"{folder} already holds other work, which is never overwritten: name a new or empty folder"
        )
    require_writable(folder)


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise DataError(f"{folder} cannot be written: name another folder")


def write_whole(path: Path, text: str) -> None:
    """Write all of the text or none of it, even if the power fails. The caller holds the folder's lock."""
    partial = path.with_name(PARTIAL)
    with partial.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def other_run(folder: Path, difference: str) -> DataError:
    return DataError(
        f"{folder} holds a run with {difference}, which is never overwritten: repeat its settings and data "
        "to go on with it, or name another folder"
    )


def unwritable(folder: Path, cause: str) -> DataError:
    return DataError(
        f"{folder} cannot be written ({cause}): make room or allow writing, and run again to go on from what "
        "was last saved"
    )
