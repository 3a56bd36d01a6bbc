"""NPY and NPZ files. Pickled objects in them are never loaded."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from jaxbearing.data.readers.contents import Contents, check_size, notify
from jaxbearing.data.readers.variables import from_variables
from jaxbearing.errors import DataError

PICKLED = "pickled Python objects, which could run code; save plain arrays with numpy.savez"


def _load(file: IO[bytes]) -> np.ndarray | None:
    """The array, or None if it is pickled."""
    version = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(file)
    check_size(np.prod(shape, dtype=float) * dtype.itemsize)
    file.seek(0)
    return None if dtype.hasobject else np.lib.format.read_array(file, allow_pickle=False)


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
