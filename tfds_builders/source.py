"""Finds a dataset's files in a user's folder, however they are nested. The folder is only ever read."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfds_builders.catalogue import Original
from tfds_builders.errors import DatasetError
from tfds_builders.native import checksum

SETTLED_SECONDS = 2  # a younger file could change again within one tick of a coarse file-system clock


class Found(NamedTuple):
    path: Path
    checksum: str


def remembered_checksum(path: Path, memory: Path, *, git_blob: bool) -> str:
    """A file's checksum, kept in the folder `memory` for as long as the file is untouched."""
    stat = path.stat()
    # Unlike the modification time, the change time cannot be set back.
    state = (path.resolve(), git_blob, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    note = memory / hashlib.sha256(ascii(state).encode()).hexdigest()
    if note.exists() and (remembered := note.read_text()):
        return remembered
    settled = time.time() - stat.st_ctime > SETTLED_SECONDS
    digest = checksum(path, git_blob=git_blob)
    if settled:
        with suppress(OSError):  # a read-only data directory only makes this slower
            memory.mkdir(parents=True, exist_ok=True)
            note.write_text(digest)
    return digest


def _files(folder: Path) -> Iterator[Path]:
    """Every visible file below a folder. Links are followed, but not in circles."""
    visited = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        fresh = {Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(".")}
        folders[:] = [name for target, name in fresh.items() if target not in visited]
        visited |= fresh.keys()
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def locate(
    folder: Path,
    wanted: Collection[str],
    *,
    originals: Collection[Original],
    recognise: Callable[[Path], str | None],
    memory: Path,
) -> dict[str, Found]:
    """Those of the `wanted` files that `folder` holds, by their published names.

    An original is known by its checksum, whatever it is called. Where there is none, `recognise`
    gives the published name of a copy that was saved again.
    """
    if not folder.is_dir():
        raise DatasetError(
            f"{folder} is not a folder; the source is the folder that holds the dataset's files"
        )
    names = {original.checksum: original.name for original in originals}
    sizes = {original.size for original in originals if original.name in wanted}
    git_blobs = {original.name for original in originals if original.is_git_blob}
    paths = list(_files(folder))

    found: dict[str, Found] = {}
    for path in paths:
        if path.stat().st_size in sizes:
            digest = remembered_checksum(path, memory, git_blob=False)
            if names.get(digest) in wanted:
                found[names[digest]] = Found(path, digest)

    copies: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in paths if len(found) < len(wanted) else ():
        if (name := recognise(path)) and name in wanted and name not in found:
            digest = remembered_checksum(path, memory, git_blob=name in git_blobs)
            if names.get(digest, name) == name:  # or else another original, under this one's name
                copies[name][digest] = path
    for name, versions in copies.items():
        # The best is the original, then a copy in the original's format.
        best = (
            [digest for digest in versions if digest in names]
            or [digest for digest, path in versions.items() if path.suffix.lower() == Path(name).suffix]
            or list(versions)
        )
        if len(best) > 1:
            raise DatasetError(
                f"{versions[best[0]]} and {versions[best[1]]} differ, yet both pass for {name}; "
                "move one of them out of the source folder"
            )
        found[name] = Found(versions[best[0]], best[0])
    return found
