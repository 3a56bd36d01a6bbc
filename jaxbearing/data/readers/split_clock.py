"""A clock that is split over several columns, such as hour, minute, second and microsecond."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from jaxbearing.data.readers.contents import Contents
from jaxbearing.data.readers.stored import EXCERPT, derived
from jaxbearing.data.readers.timing import SHORTEST_RAMP, UNIX_SECONDS
from jaxbearing.data.readers.vocabulary import SECONDS, is_operating, words

Parts = dict[str, float]  # the seconds that each column counts, coarsest first
Heads = dict[str, np.ndarray]

HOUR, MINUTE = 3600.0, 60.0
PERIODS = {HOUR: 24 * HOUR, MINUTE: HOUR}  # after which a clock with this coarsest part starts again
CALENDAR = re.compile(r"(?i)years?|months?|days?|date")
FIRST_COLUMNS = 5  # a clock without names starts among these, after an index or a date


def with_joined_clock(contents: Contents) -> Contents:
    """The contents with one time column in place of the columns of a split clock."""
    if not contents.is_table or len(contents.columns) < 3 or contents.length < 2:
        return contents
    heads = {name: column[:EXCERPT] for name, column in contents.columns.items()}
    named = _by_name(heads, contents)
    clocks = (parts for parts in (named, *_by_position(heads, named)) if _is_clock(parts, heads))
    parts = max(clocks, key=len, default=None)
    if parts is None:
        return contents

    first, *_, last = parts
    is_sure = last in named or np.any(heads[last][1:] < heads[last][:-1])  # of the units
    name = f"{first} to {last} (clock)"
    dropped = {*parts, *_calendar(first, heads)}
    columns = {key: column for key, column in contents.columns.items() if key not in dropped}
    if is_sure or np.median(np.diff(heads[last])) != 1:
        clock = derived(lambda *values: _seconds(parts, values), *(contents.columns[key] for key in parts))
    else:  # it may as well be an index beside constants, and so tells no rate
        clock, name = derived(np.asarray, contents.columns[last]), "index"
    period = contents.clocks.get(first) or PERIODS.get(parts[first])
    if period is None and heads[first].max() < MINUTE:
        period = MINUTE
    return replace(
        contents,
        columns={name: clock} | columns,
        units=contents.units | {name: "s" if is_sure else ""},
        lines=contents.lines | ({name: contents.lines[last]} if contents.lines else {}),
        clocks={key: value for key, value in contents.clocks.items() if key in columns} | {name: period},
    )


def _seconds(parts: Parts, values: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.sum([scale * x.astype(np.float64) for scale, x in zip(parts.values(), values, strict=True)], 0)


def _by_name(heads: Heads, contents: Contents) -> Parts:
    """The columns that are named after units of time, or hold times of day."""
    units = {name: (words(f"{name} {contents.units.get(name, '')}") or [""])[-1] for name in heads}
    parts = {name: SECONDS[unit] for name, unit in units.items() if unit in SECONDS}
    if len(set(parts.values())) < len(parts):  # a time column for each channel
        return {}
    return dict(sorted(parts.items(), key=lambda part: -part[1]))


def _by_position(heads: Heads, named: Parts) -> Iterator[Parts]:
    """Neighbours that may be hour, minute, second and its fractions, or the last few of those."""
    for run in _runs(list(heads)):
        *_, before_last, last = run
        coarse, fine = heads[before_last], heads[last]
        if not _is_whole(coarse):  # This spares a signal's columns the slower tests.
            continue
        fraction = named.get(last) or _fraction(fine)
        if len(run) == 5 and coarse.max() > MINUTE and _carries(coarse, fine, fullest=0.4):
            yield dict(zip(run, (HOUR, MINUTE, 1.0, 1e-3, 1e-6), strict=True))
        if len(run) == 4 or (len(run) == 3 and named.get(last, 1) == 1):
            yield dict(zip(run, (HOUR, MINUTE, 1.0, fraction), strict=False))
        if len(run) == 3 and heads[run[0]].max() < MINUTE and _carries(coarse, fine):
            yield dict(zip(run, (MINUTE, 1.0, fraction), strict=True))
        if len(run) == 2:
            is_unix = coarse[0] > UNIX_SECONDS[0]
            if _carries(coarse, fine) or (is_unix and _in_step(coarse, fine)):
                yield {before_last: 1.0, last: fraction}


def _runs(names: list[str]) -> Iterator[list[str]]:
    """Neighbouring columns at the start of a table, or the last four or five of one without a header."""
    for count in (5, 4, 3, 2):
        others = len(names) - count
        starts = [*range(min(FIRST_COLUMNS, others))]
        if count >= 4 and others > 0 and names[-1].isdigit():
            starts.append(others)
        runs = (names[start : start + count] for start in starts)
        yield from (run for run in runs if not any(map(is_operating, run)))


def _fraction(values: np.ndarray) -> float:
    """The seconds that a column counts which stays below one second: by where it starts again, or by size."""
    largest = float(values.max())
    starts_again = np.any(values[1:] < values[:-1])
    if starts_again and np.median(np.diff(values)) == 1:  # it numbers the samples of each second
        return 1 / (largest + 1 - float(values.min() == 1))
    per_second = (10.0**power for power in range(0, 10, 1 if starts_again else 3))
    return 1 / next((count for count in per_second if largest <= count), 1e9)


def _is_whole(values: np.ndarray) -> bool:
    """Whether these are whole numbers from zero up, as all but the last part of a clock are."""
    return bool(values.min() >= 0 and not np.any(values % 1))


def _in_step(coarse: np.ndarray, fine: np.ndarray) -> bool:
    """Whether the coarse column changes just where the fine one starts again."""
    return np.array_equal(coarse[1:] != coarse[:-1], fine[1:] < fine[:-1])


def _carries(coarse: np.ndarray, fine: np.ndarray, fullest: float = 0.98) -> bool:
    """Whether the fine column starts again in step with the coarse one, past `fullest` of a power of ten."""
    is_fine = np.any(fine % 1) or _fraction(fine) <= 1e-3  # else it may number the sensors of a long table
    is_full = is_fine and fine.max() * _fraction(fine) > fullest
    return bool(is_full and np.any(fine[1:] < fine[:-1]) and _in_step(coarse, fine))


def _is_clock(parts: Parts, heads: Heads) -> bool:
    """Whether each part fits into the one before it, and together they keep moving forward."""
    if len(parts) < 2:
        return False
    for coarse, fine in pairwise(parts):
        fits = 0 <= heads[fine].min() <= heads[fine].max() <= 1.0001 * parts[coarse] / parts[fine]
        if not (fits and _is_whole(heads[coarse])):
            return False
    first, *_, last = parts
    if parts[first] == HOUR and heads[first].max() > 24:
        return False
    steps = np.diff(_seconds(parts, tuple(heads[name] for name in parts)))
    back, forth = int(np.sum(steps < 0)), int(np.sum(steps > 0))
    has_fraction = parts[list(parts)[-2]] <= 1
    if has_fraction and heads[last].min() == heads[last].max():
        return False
    in_whole_seconds = not has_fraction and forth > 0 and not back
    return bool(in_whole_seconds or forth >= max(min(SHORTEST_RAMP, len(steps)), 50 * back))


def _calendar(first: str, heads: Heads) -> list[str]:
    """The columns of the date: those named so, or the three before the clock if one of them is a year."""
    names = list(heads)
    before = names[: names.index(first)][-3:]
    is_date = all(not np.any(heads[name] % 1) and len(np.unique(heads[name])) <= 2 for name in before)
    has_year = any(1970 <= heads[name][0] <= 2100 for name in before)
    return [name for name in names if CALENDAR.fullmatch(name) or (is_date and has_year and name in before)]
