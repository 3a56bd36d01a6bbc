"""Writing into users' folders without losing what is there."""

import errno
import os
import shutil
import uuid
from collections.abc import Set
from pathlib import Path
from tempfile import gettempdir

from jaxbearing.errors import DataError

PARTIAL = ".partial"
LARGE_SCRATCH = "/var/tmp"


def scratch_folder() -> str:
    """For large temporary files. /tmp often lies in memory, so /var/tmp comes first where there is one."""
    return os.environ.get("TMPDIR") or (LARGE_SCRATCH if os.access(LARGE_SCRATCH, os.W_OK) else gettempdir())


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
    _write_through(path.with_name(PARTIAL), path, text.encode())


def replace_whole(path: Path, data: bytes) -> None:
    """Write a user's file in a folder that others may use too. If that fails, the earlier file is kept."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = path.resolve()  # a link stays a link
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        _write_through(target.with_name(f"{PARTIAL}-{uuid.uuid4().hex}"), target, data)
    except OSError as error:
        raise DataError(
            f"{path} cannot be written ({error.strerror}): make room or name another file"
        ) from error


def _write_through(partial: Path, path: Path, data: bytes) -> None:
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
