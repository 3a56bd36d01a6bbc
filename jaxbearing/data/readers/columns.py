"""What each column is: a channel, a time or an index, or a setting that is repeated in every row."""

from pathlib import Path

import numpy as np

from jaxbearing.data.readers import timing, vocabulary
from jaxbearing.data.readers.contents import (
    Contents,
    NoSignalError,
    Rate,
    check_width,
    listing,
    notify,
    sample_type,
)
from jaxbearing.data.readers.repeats import check_repeats
from jaxbearing.data.readers.stored import EXCERPT, block_rows, blocks
from jaxbearing.errors import DataError

LONGEST_HEAD = 2**20  # rows by which a column is judged


def axes_of(contents: Contents) -> list[str]:
    """The names of the time and index columns."""
    axes: list[str] = []
    head_rows = min(LONGEST_HEAD, block_rows(len(contents.columns) or 1))
    for position, (name, column) in enumerate(contents.columns.items()):
        is_alone = len(contents.columns) == 1 and not vocabulary.is_named(name, vocabulary.TIME)
        if name in contents.clocks:
            axes.append(name)
        elif not (contents.only_signals or is_alone):
            head = column[:head_rows]
            if timing.is_axis(name, head.astype(sample_type(head.dtype)), leading=position == len(axes)):
                axes.append(name)
    return axes


def separate(contents: Contents, path: Path) -> tuple[list[str], list[Rate]]:
    """The names of the channels, in order of preference, and all that is said of their rate."""
    check_width(len(contents.columns))
    if not all(map(len, contents.columns.values())):
        raise DataError(
            "has no samples in those rows" if contents.skipped else "has no samples; save or copy it again"
        )
    axes, rates = axes_of(contents), list(contents.rates)
    is_context = {}
    for name, column in contents.columns.items():
        if name in axes:
            continue
        head = column[:EXCERPT]
        is_constant = bool(head.min() == head.max())
        if is_constant and len(contents.columns) > 1 and (rate := vocabulary.stated_rate(name, str(head[0]))):
            rates.append(rate)
        else:
            # Methods take the first channels, and those must not be a speed, a label or a sensor's number.
            is_step = vocabulary.is_named(name, vocabulary.STEP) and bool(head.min() >= 0)
            is_number = is_constant and bool(head[0] >= 1)
            is_context[name] = vocabulary.is_operating(name) or is_step or is_number
    if not is_context:
        found = f", only the time or index {listing(axes)}" if axes else ""
        raise NoSignalError(f"has no signal{found}; save one column per channel")
    measured = _rates_of(axes, contents, path)
    is_confirmed = any(timing.agrees(rate, stated) for rate in measured for stated in rates)
    clocks = [name for name in axes if not vocabulary.is_named(name, vocabulary.INDEX)] or axes
    if len(clocks) == 1 and not is_confirmed:  # a second clock may tell the rows apart
        check_repeats(clocks[0], [name for name in is_context if not is_context[name]], contents, path)
    return sorted(is_context, key=is_context.__getitem__), rates + measured


def _rates_of(axes: list[str], contents: Contents, path: Path) -> list[Rate]:
    rates = []
    told: list[str] = []
    for name in axes:
        for rows in blocks(len(contents.columns[name])):
            checked(contents, name, rows.start, rows.stop)
        notices: list[str] = []
        if rate := timing.rate_of(name, contents, notices.append):
            rates.append(rate)
        told = told or notices  # a second clock would tell of the same samples
    for notice in told:
        notify(path, notice)
    return rates


def checked(contents: Contents, name: str, start: int, stop: int) -> np.ndarray:
    """Some samples of a column, as finite floats that cannot be changed."""
    values = contents.columns[name][start:stop]
    if len(values) != stop - start:
        raise DataError(f"is cut short or changes after sample {start}; save or copy it again")
    values = np.ascontiguousarray(values, sample_type(values.dtype))
    if not (finite := np.isfinite(values)).all():
        at = int(finite.argmin())
        trouble = "is empty" if contents.lines and np.isnan(values[at]) else f"is {values[at]}"
        raise DataError(
            f"{contents.row(name, start + at)}, column {name!r} {trouble}; "
            "correct it, or pick an unbroken stretch with --rows"
        )
    values.flags.writeable = False
    return values
