"""A folder that one job may work in, stop in, and go on in later."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from jaxbearing.errors import DataError
from jaxbearing.evaluation.results import to_json
from jaxbearing.files import PARTIAL, other_run, require_free, require_writable, unwritable, write_whole
from jaxbearing.methods.base import Method
from jaxbearing.methods.stored import as_in_0_3_0
from jaxbearing.runs import identity
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.logs import HISTORY, TENSORBOARD
from jaxbearing.training.parallel import from_first_process, is_first_process

LOCK = ".lock"


def refuse_other_work(folder: Path) -> None:
    """The check that needs no data, and so can come before a download."""
    if Identity.on(folder):
        require_writable(folder)
    else:
        require_free(folder, ignoring={LOCK, PARTIAL})


@contextmanager
def workspace(folder: str | PathLike[str], job: Identity) -> Iterator[Path]:
    """Lock the folder for this job, and give its absolute path. Of several processes, only the first uses it.

    Whatever lies in the folder is then the work of an earlier start of the same job.
    """
    folder = Path(folder)
    if not is_first_process():
        yield folder
        return
    try:
        refuse_other_work(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, timeout=0):
            if not has_work(folder):
                (folder / HISTORY).unlink(missing_ok=True)
                shutil.rmtree(folder / TENSORBOARD, ignore_errors=True)
                write_whole(folder / identity.FILE, to_json(job, indent=2))
            elif difference := job.difference_from(Identity.on(folder)):
                raise other_run(folder, difference)
            yield folder.resolve()
    except Timeout:
        raise DataError(f"{folder} is in use by another run: wait for it, or name another folder") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise unwritable(folder, error.strerror or str(error)) from error


def is_from_0_3_0(folder: str | PathLike[str] | None) -> bool:
    """Whether release 0.3.0 or an earlier one started a run here. Such a run resumes with its defaults."""
    if not folder:
        return False
    found = Identity.on(Path(folder)) if is_first_process() else None
    is_earlier = found is not None and found.is_from_0_3_0 and has_work(Path(folder))
    return bool(from_first_process(b"yes" if is_earlier else b""))


def as_begun(method: Method, folder: str | PathLike[str] | None) -> Method:
    return as_in_0_3_0(method) if is_from_0_3_0(folder) else method


def has_work(folder: Path) -> bool:
    """The logs of a run that failed before its first checkpoint are not worth keeping it for."""
    return any(
        path.is_file() and path.name not in (identity.FILE, LOCK, PARTIAL)
        for path in folder.rglob("*")
        if path.relative_to(folder).parts[0] not in (HISTORY, TENSORBOARD)
    )


def folders_of(job: Identity, parent: Path) -> Iterator[Path]:
    """The folders in `parent` in which this job was started before."""
    return (path for path in sorted(parent.glob("*/")) if not job.difference_from(Identity.on(path)))
