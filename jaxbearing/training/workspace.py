"""A folder that one job may work in, stop in, and go on in later."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import msgspec
from filelock import FileLock, Timeout

from jaxbearing.data.recording import Recording, fingerprint
from jaxbearing.errors import DataError
from jaxbearing.version import VERSION

CLAIM, LOCK, PARTIAL = "run.json", ".lock", ".partial"
CODE = "code_sha256"


class Claim(msgspec.Struct):
    settings: dict[str, Any]
    data_sha256: str
    release: str = "jaxbearing 0.2.0"

    @classmethod
    def of(cls, settings: Mapping[str, Any], recordings: Sequence[Recording]) -> "Claim":
        """As it reads back from a file, so that the two compare equal."""
        plain = msgspec.json.decode(msgspec.json.encode(settings, enc_hook=str))
        return cls(plain, fingerprint(recordings), f"jaxbearing {VERSION}, jax {jax.__version__}")

    @classmethod
    def on(cls, folder: Path) -> "Claim | None":
        try:
            return msgspec.json.decode((folder / CLAIM).read_bytes(), type=cls)
        except (OSError, msgspec.MsgspecError):
            return None

    def difference_from(self, earlier: "Claim | None") -> str | None:
        """What keeps this job from going on with the earlier one."""
        if earlier is None:
            return "other settings"
        # Another release traces the same method differently. The trainer then compares what it computes.
        ignored = {} if self.release == earlier.release else {CODE: None}
        old, new = (
            {**c.settings, **ignored, "data_sha256": [c.data_sha256, c.settings.get("data_sha256")]}
            for c in (earlier, self)
        )
        return next(_changes("", old, new), None)


def refuse_other_work(folder: Path, *, resumable: bool = True) -> None:
    """The check that needs no data, and so can come before a download."""
    traces = {LOCK, PARTIAL} if resumable else set()
    is_free = not folder.exists() or (folder.is_dir() and {p.name for p in folder.iterdir()} <= traces)
    if not is_free and not (resumable and Claim.on(folder)):
        raise DataError(
            f"{folder} already holds other work, which is never overwritten: name a new or empty folder"
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise DataError(f"{folder} cannot be written: name another folder")


@contextmanager
def workspace(
    folder: str | os.PathLike[str], settings: Mapping[str, Any], recordings: Sequence[Recording]
) -> Iterator[Path]:
    """Lock the folder for a job with these settings and data, and give its absolute path.

    Whatever lies in it is then the work of an earlier start of the same job.
    """
    folder, claim = Path(folder), Claim.of(settings, recordings)
    try:
        refuse_other_work(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, timeout=0):
            if not has_work(folder):
                write_whole(folder / CLAIM, msgspec.json.format(msgspec.json.encode(claim)).decode())
            elif difference := claim.difference_from(Claim.on(folder)):
                raise other_run(folder, difference)
            yield folder.resolve()
    except Timeout:
        raise DataError(f"{folder} is in use by another run: wait for it, or name another folder") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise unwritable(folder, error.strerror or str(error)) from error


def has_work(folder: Path) -> bool:
    return any(path.is_file() and path.name not in (CLAIM, LOCK, PARTIAL) for path in folder.rglob("*"))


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


def write_whole(path: Path, text: str) -> None:
    """In a workspace, all or nothing, even if the power fails."""
    with (partial := path.with_name(PARTIAL)).open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _changes(name: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(key, old.get(key), new.get(key))
    elif old != new:
        yield f"other {name.removesuffix('_sha256')}" if "_sha256" in name else f"{name} {old} (now {new})"
