"""Picks the signals out of named variables, as MAT, NumPy and HDF5 files hold them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import (
    MAX_CHANNELS,
    Contents,
    NoSignalError,
    SpectrumError,
    check_size,
    check_width,
    distinct,
    listing,
    notify,
    sample_type,
)
from jaxbearing.data.readers.groups import SETTING, SHORTEST, recorded_together
from jaxbearing.data.readers.ownership import Keys, clocks_by_array, entries_by_array
from jaxbearing.data.readers.stored import EXCERPT, Column, columns_of, derived
from jaxbearing.data.readers.timing import is_axis
from jaxbearing.data.readers.vocabulary import Entry
from jaxbearing.errors import DataError

MAX_ARRAYS = 2048


class StoredArray(NamedTuple):
    """An array in a file. `read` takes a slice for each axis."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[tuple[slice, ...]], np.ndarray]


Array = np.ndarray | StoredArray


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The arrays and scalars inside structs, cells and record arrays, each with its path."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value, 1)}
    if isinstance(value, Mapping):
        for key, item in value.items():
            if not key.startswith(("__", "#")):
                yield from leaves(item, (*keys, key))
    elif isinstance(value, np.ndarray | StoredArray | np.generic | str | bytes | int | float):
        yield keys, value


def from_variables(variables: Iterable[tuple[Keys, Any]], path: Path) -> list[Contents]:
    """The groups of series among the `leaves` of a file."""
    scalars, arrays = _sort_out(variables, path)
    units = _units(scalars)
    scalars = {keys: f"{value} {units.get(keys, '')}".strip() for keys, value in scalars.items()}
    entries = entries_by_array(scalars, {keys: max(array.shape) for keys, array in arrays.items()})
    rpm = vocabulary.stated_rpm([(keys[-1], value) for keys, value in scalars.items()])
    series = {}
    for keys, names in _column_names(arrays).items():
        series[keys] = Contents(dict(zip(names, _columns(arrays[keys]), strict=True)), rpm=rpm)
        series[keys].units = dict.fromkeys(names, units.get(keys, ""))
        if arrays[keys].dtype.kind in "Mm":
            count_seconds(series[keys])
    _set_spans(series)
    return timed_groups([(contents, entries[keys]) for keys, contents in series.items()], path)


def _units(scalars: dict[Keys, str]) -> dict[Keys, str]:
    """By the path of their variable: an attribute `units` of `time`, or a `time_unit` beside it."""
    units = {}
    for keys, value in scalars.items():
        if named := re.fullmatch(r"(?i)(.*?)[ _]?units?", keys[-1]):
            units[(*keys[:-1], named[1]) if named[1] else keys[:-1]] = value
    return units


def _set_spans(series: dict[Keys, Contents]) -> None:
    """Where signals have time vectors of their own, as `t_mic` or `mic.t`, those tell which go together."""
    spans = {}
    for keys, contents in series.items():
        name, column = next(iter(contents.columns.items()))
        is_named = {"t", "time"}.intersection(re.findall(r"[^\W\d]+", " ".join(vocabulary.words(keys[-1]))))
        if (
            is_named
            and len(contents.columns) == 1
            and is_axis("t", column[:EXCERPT].astype(float), leading=True)
        ):
            contents.clocks[name] = None
            spans[keys] = float(column[:1][0]), float(column[-1:][0])
    if len(spans) > 1:
        for keys, clock in clocks_by_array(list(spans), series).items():
            if series[keys].length == series[clock].length:
                series[keys].span = spans[clock]


def timed_groups(series: Sequence[tuple[Contents, Sequence[Entry]]], path: Path) -> list[Contents]:
    """Give each series the rate that its settings state, leave spectra out, and group the rest."""
    waveforms = []
    spectra: dict[str, SpectrumError] = {}
    for contents, entries in series:
        try:
            contents.rates = vocabulary.stated_rates(entries)
            waveforms.append(contents)
        except SpectrumError as error:
            spectra |= dict.fromkeys(contents.columns, error)
    if spectra and not waveforms:
        raise next(iter(spectra.values()))
    if spectra:
        notify(path, f"left out {listing(spectra)}: spectra, and not time waveforms")
    return recorded_together(waveforms)


def count_seconds(contents: Contents) -> None:
    """Turn columns of dates or durations into seconds since their start."""
    for name, column in contents.columns.items():
        start = column[:1][0]
        contents.columns[name] = derived(lambda x, start=start: (x - start) / np.timedelta64(1, "s"), column)
        contents.units[name] = "s"
        contents.clocks[name] = None


def short_names(paths: Sequence[Keys], among: Iterable[Keys]) -> list[str]:
    """The last part of each path, where that tells it from all those `among` which it lies."""
    uses = Counter(keys[-1] for keys in among)
    return [keys[-1] if uses[keys[-1]] <= 1 and not keys[-1].isdigit() else ".".join(keys) for keys in paths]


def _sides(array: Array) -> list[int]:
    """The sizes other than 1, longest first."""
    return sorted((size for size in array.shape if size != 1), reverse=True)


def _is_one_rate(name: str, array: np.ndarray) -> bool:
    """Whether these are the rates or steps of several channels, and all the same."""
    is_timing = array.dtype.kind in "fiu" and vocabulary.is_named(name, vocabulary.RATE, vocabulary.STEP)
    return is_timing and array.size > 0 and bool(array.min() == array.max())


def _sort_out(variables: Iterable[tuple[Keys, Any]], path: Path) -> tuple[dict[Keys, str], dict[Keys, Array]]:
    """The scalars as text, and the vectors and matrices of real numbers."""
    scalars, arrays, unfit = {}, {}, []
    for keys, value in variables:
        array = value if isinstance(value, StoredArray) else np.asarray(value)
        size = math.prod(array.shape)
        if isinstance(array, np.ndarray) and (size == 1 or _is_one_rate(keys[-1], array)):
            scalar = array.flat[0]
            scalars[keys] = scalar.decode(errors="replace") if isinstance(scalar, bytes) else str(scalar)
        elif array.dtype.kind in "fiuMm" and len(_sides(array)) <= 2 and size:
            arrays[keys] = array
        elif array.dtype.kind in "fiuc" and size > SETTING:
            unfit.append(keys)
    if not arrays:
        found = f", only complex or many-sided arrays ({listing(map('.'.join, unfit))})" if unfit else ""
        raise NoSignalError(f"holds no vector or matrix of real numbers{found}; save one vector per channel")

    longest = max(max(array.shape) for array in arrays.values())
    for keys, array in list(arrays.items()):
        length, width = [*_sides(array), 1][:2]
        if length >= SHORTEST * longest:
            check_width(width)
        elif width > MAX_CHANNELS:
            unfit.append(keys)
            del arrays[keys]
        elif length <= SETTING and len(arrays) > MAX_ARRAYS:
            del arrays[keys]
    if len(arrays) > MAX_ARRAYS:
        raise DataError(f"has {len(arrays)} arrays, over the limit of {MAX_ARRAYS}; save the signals alone")
    numbers = [array for array in arrays.values() if array.dtype.kind in "fiu"]
    check_size(sum(math.prod(array.shape) * sample_type(array.dtype).itemsize for array in numbers))
    if unfit:
        notify(path, f"left out {listing(map('.'.join, unfit))}: complex, many-sided or too wide")
    return scalars, arrays


def _column_names(arrays: dict[Keys, Array]) -> dict[Keys, list[str]]:
    """A matrix's columns are numbered, after its name unless it is the file's one long signal."""
    longest = max(max(array.shape) for array in arrays.values())
    long = [keys for keys, array in arrays.items() if max(array.shape) >= SHORTEST * longest]
    series = [keys for keys, array in arrays.items() if keys in long or max(array.shape) > SETTING]
    signals = [keys for keys in long if not vocabulary.is_time(keys[-1])]
    names = {}
    for (keys, array), name in zip(arrays.items(), short_names(list(arrays), series), strict=True):
        numbers = map(str, range(1, [*_sides(array), 0][1] + 1))
        names[keys] = [number if signals == [keys] else f"{name}.{number}" for number in numbers] or [name]
    # The long signals are named first, so that a setting never takes a name from one.
    order = [*long, *(keys for keys in arrays if keys not in long)]
    unique = iter(distinct(name for keys in order for name in names[keys]))
    return {keys: [next(unique) for _ in names[keys]] for keys in order}


def _columns(array: Array) -> list[Column]:
    """Samples run along the longer side."""
    length, width = [*_sides(array), 1][:2]
    axis = array.shape.index(length)

    def upright(values: np.ndarray) -> np.ndarray:
        return np.moveaxis(values, axis, 0).reshape(-1, width)

    if isinstance(array, np.ndarray):
        return list(upright(array).T)
    leading = (slice(None),) * axis
    return columns_of(lambda start, stop: upright(array.read((*leading, slice(start, stop)))), length, width)
