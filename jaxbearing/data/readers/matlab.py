"""MAT files of versions 4 to 7.3."""

import math
import re
import struct
import warnings
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pymatreader
import scipy.io

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.columns import axes_of
from jaxbearing.data.readers.contents import Contents, NoSignalError, Request, check_size, notify
from jaxbearing.data.readers.groups import SETTING
from jaxbearing.data.readers.timing import AGREEMENT
from jaxbearing.data.readers.variables import from_variables, leaves
from jaxbearing.errors import DataError
from tfds_builders.cwru import parse as cwru
from tfds_builders.native import is_published
from tfds_builders.ottawa import parse as ottawa
from tfds_builders.paderborn import parse as paderborn

HEADER_BYTES = 128
# Of version 5: an element's type, and the classes of arrays.
COMPRESSED = 15
CELL, STRUCT, SPARSE, OBJECT = 1, 2, 5, 17
OBJECTS = "MATLAB objects, such as strings and tables, cannot be read"


def read(path: Path, request: Request) -> list[Contents]:
    variables, has_objects = _load(path)
    if native := _of_dataset(variables, path):
        return [native]
    try:
        groups = from_variables(leaves(variables), path)
    except NoSignalError:
        if not has_objects:
            raise
        groups = []
    # What is left of an object is the few integers that point into MATLAB's private format.
    if has_objects and max((group.length for group in groups), default=0) <= SETTING:
        raise DataError(f"{OBJECTS}; save table2array of a table, or a CSV file")
    if has_objects:
        notify(path, f"{OBJECTS}, and are left out")
    match variables.get("bearing"):
        case {"gs": _, "sr": _, "rate": int(shaft_hertz) | float(shaft_hertz)} if shaft_hertz > 0:  # MFPT
            groups[0].rpm = 60.0 * shaft_hertz
    return groups


def _load(path: Path) -> tuple[dict[str, Any], bool]:
    """The variables, and whether some of them are objects."""
    version = scipy.io.matlab.matfile_version(path, appendmat=False)[0]
    if version == 1:
        _check_version5_size(path)
    if version == 2:
        import h5py  # slow to import, and only version 7.3 needs it

        from jaxbearing.data.readers.hdf5 import checked_items

        with h5py.File(path, locking=False) as file:
            checked_items(file)
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", UserWarning)
        variables = pymatreader.read_mat(path, ignore_fields=["#subsystem#"])
    has_objects = any(re.search("objects|string variables", str(each.message)) for each in complaints)
    return _sorted(variables) if version == 2 else variables, has_objects


def _of_dataset(variables: dict[str, Any], path: Path) -> Contents | None:
    """Of a file in a public dataset's layout. What it states wins over what its names suggest."""
    found = ((dataset, dataset.parse(variables, path)) for dataset in (cwru, paderborn, ottawa))
    dataset, signals = next(((dataset, signals) for dataset, signals in found if signals), (None, None))
    if signals is None:
        return None
    if is_published(path):
        return Contents.from_dataset(signals, assumed=False)

    contents = Contents.from_dataset(signals, assumed=True)
    scalars = [(keys[-1], str(value)) for keys, value in leaves(variables) if np.size(value) == 1]
    speeds = [(re.sub(r"^X\d+(?=RPM)", "", name), value) for name, value in scalars]
    stated_rpm = vocabulary.stated_rpm(speeds)
    if dataset is paderborn:
        rates = [
            rate
            for name, value in scalars
            if name in variables and (rate := vocabulary.stated_rate(name, value))
        ]
        return replace(contents, rates=contents.rates + rates)
    groups = from_variables(leaves(variables), path)
    plain = min(groups, key=lambda group: abs(group.length - contents.length))
    times = {name: plain.columns[name] for name in axes_of(plain)}
    is_other_rate = any(abs(rate.hertz / ottawa.SAMPLE_RATE - 1) > AGREEMENT for rate in plain.rates)
    if dataset is ottawa and (times or is_other_rate):  # then only its name is like Ottawa's
        return None
    return replace(
        contents,
        columns=contents.columns | times,
        rates=contents.rates + plain.rates,
        rpm=stated_rpm or contents.rpm,
        clocks=dict.fromkeys(times),
    )


def _check_version5_size(path: Path) -> None:
    """By what the variables declare, which takes only their first bytes to find."""
    stored_bytes, sample_bytes = 0, 0
    with path.open("rb") as file:
        order = "<" if file.read(HEADER_BYTES).endswith(b"IM") else ">"
        tag = struct.Struct(f"{order}II")
        while len(start := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(start)
            end = file.tell() + size
            head = file.read(min(size, 4096))
            if kind == COMPRESSED:
                head = zlib.decompressobj().decompress(head, 256)
                size, head = tag.unpack_from(head)[1], head[tag.size :]
            array_class, count = _class_and_count(head, order)
            # Cells and structs take memory by their shape, however few bytes follow.
            stored_bytes += size + (8 * count if array_class in (CELL, STRUCT) else 0)
            sample_bytes += 4 * count  # short integers become float32
            file.seek(end)
    check_size(max(stored_bytes, sample_bytes))


def _class_and_count(head: bytes, order: str) -> tuple[int, int]:
    """An array starts with its flags and its shape. `scipy.io.whosmat` would fail on an object."""
    words = np.frombuffer(head, f"{order}u4", min(len(head), 256) // 4).tolist()
    if len(words) < 6 or words[2] & 0xFF in (SPARSE, OBJECT):
        return OBJECT, 0
    return words[2] & 0xFF, math.prod(words[6 : 6 + words[5] // 4])


def _sorted(value: Any) -> Any:
    """Version 7.3 keeps no order of variables, and pymatreader's changes from run to run."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value
