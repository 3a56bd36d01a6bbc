"""Picks the signals out of named variables, as MAT, NumPy and TDMS files hold them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, NoSignalError, check_width, distinct, listing, notify

SHORTEST = 0.6  # of the longest series; a shorter one is at another rate, or no signal at all
SETTING = 64  # so few numbers are a date or a calibration, and need no notice


def from_variables(variables: Mapping[str, Any], path: Path) -> Contents:
    entries, arrays, unfit = [], {}, []
    for keys, value in _leaves(variables, ()):
        array = np.squeeze(value)
        if array.ndim == 0:
            entries.append((keys[-1], str(array)))
        elif array.dtype.kind in "fiuMm" and array.ndim <= 2 and array.size:
            arrays[keys] = array
        elif array.dtype.kind in "fiuc" and array.size > SETTING:
            unfit.append(".".join(keys))
    if not arrays:
        found = f", only complex or many-sided arrays ({listing(unfit)})" if unfit else ""
        raise NoSignalError(f"holds no vector or matrix of real numbers{found}; save one vector per channel")

    longest = max(max(array.shape) for array in arrays.values())
    short = {keys: arrays.pop(keys) for keys in list(arrays) if max(arrays[keys].shape) < SHORTEST * longest}
    unfit += [".".join(keys) for keys, array in short.items() if array.size > SETTING]
    if unfit:
        notify(path, f"left out {listing(unfit)}: complex, many-sided, or far shorter than the other series")
    check_width(sum(min(array.shape) if array.ndim == 2 else 1 for array in arrays.values()))

    names: list[str] = []
    series: list[np.ndarray] = []
    uses = Counter(keys[-1] for keys in arrays)
    alone = (
        sum(not vocabulary.is_named(keys[-1], vocabulary.TIME) and keys[-1] != "t" for keys in arrays) == 1
    )
    for keys, array in arrays.items():
        name = keys[-1] if uses[keys[-1]] == 1 and not keys[-1].isdigit() else ".".join(keys)
        columns = [array] if array.ndim == 1 else array.T if array.shape[0] >= array.shape[1] else array
        numbers = map(str, range(1, len(columns) + 1))
        names += [name] if array.ndim == 1 else numbers if alone else (f"{name}.{n}" for n in numbers)
        series.extend(columns)
    contents = Contents(dict(zip(distinct(names), series, strict=True)), *vocabulary.stated(entries))
    for name, values in contents.columns.items():
        if values.dtype.kind in "Mm":
            contents.columns[name] = (values - values[0]) / np.timedelta64(1, "s")
            contents.units[name] = "s"
            contents.clocks.append(name)
    return contents


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The arrays and scalars inside structs, cells and record arrays, each with its path."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value, 1)}
    if isinstance(value, Mapping):
        for key, item in value.items():
            if not key.startswith(("__", "#")):
                yield from _leaves(item, (*keys, key))
    elif isinstance(value, np.ndarray | np.generic | str | int | float):
        yield keys, value
