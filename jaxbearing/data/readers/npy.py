"""NPY and NPZ files. Pickled objects in them are never loaded."""

import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxbearing.data.readers.contents import Contents, Request, check_size, notify
from jaxbearing.data.readers.stored import EXCERPT
from jaxbearing.data.readers.variables import StoredArray, from_variables, leaves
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


def _stored(path: Path) -> Any:
    """A long array, or the fields of one, left in the file. A short one is loaded."""
    array = np.load(path, mmap_mode="r")
    if array.size <= EXCERPT:
        return np.array(array)
    fields = {name: array[name] for name in array.dtype.names or ()}
    stored = {
        name: StoredArray(x.shape, x.dtype, partial(_read_part, path, name)) for name, x in fields.items()
    }
    return stored or StoredArray(array.shape, array.dtype, partial(_read_part, path, ...))


def _read_part(path: Path, field: Any, part: tuple[slice, ...]) -> np.ndarray:
    # A copy, since the pages of a map that stayed open would add up in memory.
    return np.array(np.load(path, mmap_mode="r")[field][part])


def read(path: Path, request: Request) -> list[Contents]:
    with path.open("rb") as file:
        if file.peek(2).startswith(b"PK"):
            archive = zipfile.ZipFile(file)
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            arrays = {member.filename.removesuffix(".npy"): _load(archive.open(member)) for member in members}
        elif request.stream and not _is_pickled(file):
            arrays = {"1": _stored(path)}
        else:
            arrays = {"1": _load(file)}
    pickled = [name for name, array in arrays.items() if array is None]
    if pickled and not any(array is not None and array.size > 1 for array in arrays.values()):
        raise DataError(f"holds {PICKLED}")
    for name in pickled:
        notify(path, f"left out {name!r}: {PICKLED}")
    return from_variables(leaves(arrays), path)
