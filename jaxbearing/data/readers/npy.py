"""NPY and NPZ files. Pickled objects in them are never loaded."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from jaxbearing.data.readers.contents import MAX_CHANNELS, Contents, Excerpts, check_size, notify
from jaxbearing.data.readers.variables import from_variables
from jaxbearing.errors import DataError

PICKLED = "pickled Python objects, which could run code; save plain arrays with numpy.savez"


def _is_pickled(file: IO[bytes]) -> bool:
    version = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(file)
    check_size(np.prod(shape, dtype=float) * max(dtype.itemsize, 4))  # short integers become float32
    file.seek(0)
    return dtype.hasobject


def _load(file: IO[bytes]) -> np.ndarray | None:
    return None if _is_pickled(file) else np.lib.format.read_array(file, allow_pickle=False)


def excerpts(path: Path) -> Excerpts:
    with path.open("rb") as file:
        is_plain = not (file.peek(2).startswith(b"PK") or _is_pickled(file))
    length = max(np.load(path, mmap_mode="r").shape, default=0) if is_plain else 0

    def read_rows(rows: range) -> Contents:
        # A copy, since the pages of a map that stayed open would add up in memory.
        whole = np.load(path, mmap_mode="r")
        part = np.moveaxis(whole, whole.shape.index(length), 0)[rows.start : rows.stop]
        return from_variables({"1": np.array(part)}, path)

    return Excerpts(length, read_rows) if length > MAX_CHANNELS else Excerpts.whole(read(path))


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"PK"):
            arrays = {"1": _load(file)}
        else:
            archive = zipfile.ZipFile(file)
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if not members:
                raise DataError(
                    "is a workbook or a ZIP archive; save the sheet as CSV, or unpack the archive"
                )
            check_size(sum(member.file_size for member in members))
            arrays = {member.filename.removesuffix(".npy"): _load(archive.open(member)) for member in members}
    pickled = [name for name, array in arrays.items() if array is None]
    if pickled and not any(array is not None and array.size > 1 for array in arrays.values()):
        raise DataError(f"holds {PICKLED}")
    for name in pickled:
        notify(path, f"left out {name!r}: {PICKLED}")
    return from_variables(arrays, path)
