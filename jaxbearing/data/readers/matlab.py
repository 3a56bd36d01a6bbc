"""MAT files of versions 4 to 7.3."""

import math
import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

import pymatreader
import scipy.io

from jaxbearing.data.readers.contents import Contents, check_size, notify
from jaxbearing.data.readers.variables import SETTING, from_variables
from jaxbearing.errors import DataError
from tfds_builders.cwru import parse as cwru
from tfds_builders.ottawa import parse as ottawa
from tfds_builders.paderborn import parse as paderborn

HEADER_BYTES = 128
COMPRESSED = 15  # the type of a version 5 element


def read(path: Path) -> Contents:
    version = scipy.io.matlab.matfile_version(path)[0]
    if version:
        check_size(_hdf5_size(path) if version == 2 else _version5_size(path))
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", UserWarning)
        variables = pymatreader.read_mat(path)
    if version == 2:
        variables = _sorted(variables)
    for dataset in (cwru, paderborn, ottawa):
        if native := dataset.parse(variables, path):
            return Contents.from_dataset(native)
    contents = from_variables(variables, path)
    # What is left of an object is the few integers that point into MATLAB's private format.
    if any("objects" in str(complaint.message) for complaint in complaints):
        remedy = "MATLAB objects, such as a table, cannot be read; save table2array of it, or a CSV file"
        if max(map(len, contents.columns.values())) <= SETTING:
            raise DataError(remedy)
        notify(path, remedy)
    match variables.get("bearing"):
        case {"gs": _, "sr": _, "rate": int(shaft_hertz) | float(shaft_hertz)} if shaft_hertz > 0:  # MFPT
            contents.rpm = 60.0 * shaft_hertz
    return contents


def _version5_size(path: Path) -> int:
    """The size that the variables declare, which takes only their first bytes to find."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(HEADER_BYTES).endswith(b"IM") else ">II")
        while len(start := file.read(tag.size)) == tag.size:
            kind, stored = tag.unpack(start)
            end = file.tell() + stored
            if kind == COMPRESSED:
                stored = tag.unpack(zlib.decompressobj().decompress(file.read(4096), tag.size))[1]
            total += stored
            file.seek(end)
    check_size(total)
    # Cells and structs take memory by their shape, however few bytes follow.
    counts = [(math.prod(shape), kind) for _, shape, kind in scipy.io.whosmat(path) if kind != "sparse"]
    check_size(4 * sum(count for count, _ in counts))  # short integers become float32
    return total + 8 * sum(count for count, kind in counts if kind in ("cell", "struct"))


def _hdf5_size(path: Path) -> int:
    import h5py  # slow to import, and only version 7.3 needs it

    sizes = []
    with h5py.File(path) as file:

        def measure(name: str, link: Any) -> bool | None:
            if not isinstance(link, h5py.HardLink):
                return True
            if isinstance(item := file[name], h5py.Dataset):
                sizes.append(max(item.nbytes, 4 * (item.size or 0), math.prod(item.chunks or ())))
                return bool(item.external or item.is_virtual) or None
            return None

        if file.visititems_links(measure):
            raise DataError("refers to data outside itself, which MATLAB never writes; save it again")
    return sum(sizes)


def _sorted(value: Any) -> Any:
    """Version 7.3 keeps no order of variables, and pymatreader's changes from run to run."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value
