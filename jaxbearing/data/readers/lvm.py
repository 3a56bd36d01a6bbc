"""LabVIEW measurement files: a text table in one or more segments, each of which may have a header."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.cells import NUMBER, seconds_of_day, split
from jaxbearing.data.readers.contents import Contents, Rate
from jaxbearing.data.readers.layout import Layout
from jaxbearing.data.readers.slower import by_rate
from jaxbearing.data.readers.stored import Column, Spill, StoredChannel
from jaxbearing.errors import DataError

X_VALUE = "X_Value"
COLUMN_NAMES = re.compile(rf'^"?{X_VALUE}"? *([\t,;|]).*', re.MULTILINE)
HEADER_LINE = re.compile(
    r'^"?(\*\*\*\w+\*\*\*|[XY]_\w+|X0|Delta_X|Channels|Samples|Date|Time|Notes|Test_\w+|UUT_[\w/]+)\b.*|^"?\*{3}.*',
    re.MULTILINE,
)
DAY = 24 * 3600


@dataclass
class Segment:
    """`settings` has the cells of each line of the header, by the first one. The header ends at `line`."""

    settings: dict[str, list[str]] = field(default_factory=dict)
    line: int = 0

    def first(self, name: str) -> str:
        return next(filter(None, self.settings.get(name, [])[1:]), "")

    @property
    def x0(self) -> float:
        return float(text.replace(",", ".")) if NUMBER.fullmatch(text := self.first("X0")) else 0.0


class Headers:
    """Takes the headers out of the text, so that one plain table is left, and then says what they state."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self._segments = [Segment()]

    @classmethod
    def found_in(cls, text: str) -> "Headers | None":
        names = COLUMN_NAMES.search(text) if "***End_of_Header***" in text else None
        return cls(names[1]) if names else None

    def taken_from(self, texts: Iterator[str]) -> Iterator[str]:
        """The same lines, with all of the headers blank but for the first names of the columns."""
        first = next(texts)
        names = COLUMN_NAMES.search(first)
        assert names is not None
        header = first[: names.end()].split("\n")
        for number, line in enumerate(header, 1):
            self._note(line, number)
        yield "\n" * (len(header) - 1) + names[0] + self._blanked(first[names.end() :], len(header))
        number = first.count("\n") + 2
        for text in texts:
            yield self._blanked(text, number)
            number += text.count("\n") + 1

    def _blanked(self, text: str, number: int) -> str:
        """`number` is that of the first line."""
        if "_" not in text and not re.search(r"^\"?[CSDTN]", text[-2000:], re.MULTILINE):
            return text
        position = 0
        for match in HEADER_LINE.finditer(text):
            number += text.count("\n", position, match.start())
            position = match.start()
            self._note(match[0], number)
        return HEADER_LINE.sub("", text)

    def _note(self, line: str, number: int) -> None:
        if not (cells := split(line, self.separator)):
            return
        segment = self._segments[-1]
        segment.settings[cells[0]] = cells
        if cells[0] == X_VALUE:
            if cells != self._segments[0].settings[X_VALUE]:
                raise DataError(f"row {number} starts a segment with other channels; save it in its own file")
            segment.line = number
            self._segments.append(Segment())

    def applied_to(
        self, table: Contents, filled: dict[str, int], layout: Layout, spill: Spill | None
    ) -> list[Contents]:
        """The table's groups of columns, with their rates, and with times that run on across the segments."""
        segments = self._segments[:-1]
        rates = {name: _stated_rates(segments, layout.names.index(name)) for name in table.columns}
        times = [name for name in table.columns if name.startswith(X_VALUE)]
        table.clocks |= dict.fromkeys(times)
        table.units |= dict.fromkeys(times, "s")
        timed = (
            [name for name in rates if rates[name]]
            if len({*map(tuple, filter(None, rates.values()))}) > 1
            else []
        )
        groups = by_rate(table, filled, spill, timed)
        for group in groups:
            group.rates = list(dict.fromkeys(rate for name in group.columns for rate in rates[name]))
            if len(segments) > 1:
                _join_segments(group, segments)
        return groups


def _stated_rates(segments: list[Segment], column: int) -> list[Rate]:
    """A column's rate in each segment, without repeats. A Delta_X of 1 is written where none is known."""
    entries: dict[vocabulary.Entry, None] = {}
    for segment in segments:
        for name in ("X_Dimension", "Delta_X"):
            entries |= {(name, cell): None for cell in segment.settings.get(name, [])[column:][:1] if column}
    rates = vocabulary.stated_rates([("X_Unit", "s"), *entries])
    return [rate for rate in rates if rate.has_unit]


def _join_segments(group: Contents, segments: list[Segment]) -> None:
    """Give the group times in which a pause between two segments shows as a gap."""
    name = next(iter(group.columns))
    rows = range(len(group.columns[name]))
    firsts = np.array([bisect_left(rows, each.line, key=partial(group.number, name)) for each in segments])
    has_rows = np.diff(firsts, append=len(rows)) > 0
    segments, firsts = [each for each, kept in zip(segments, has_rows, strict=True) if kept], firsts[has_rows]
    if len(segments) < 2:
        return
    starts = _starts(segments)
    for clock in group.clocks:
        times = group.columns[clock]
        own_starts = np.array([times[first : first + 1][0] for first in firsts])
        if not np.all(np.diff(own_starts) > 0):
            group.columns[clock] = _shifted(times, firsts, starts - own_starts)
    if group.rates and not group.clocks:
        step = _exact_step(group.rates[0], np.diff(starts) / np.diff(firsts))
        even = StoredChannel(len(rows), lambda start, stop: step * np.arange(start, stop))
        group.columns[X_VALUE] = _shifted(even, firsts, starts - step * firsts)
        group.lines[X_VALUE], group.units[X_VALUE], group.clocks[X_VALUE] = group.lines[name], "s", None


def _starts(segments: list[Segment]) -> np.ndarray:
    """In seconds: by X0 where that moves on, and otherwise by the time of day."""
    starts = np.array([segment.x0 for segment in segments])
    if np.ptp(starts) == 0:
        starts = np.unwrap([seconds_of_day(segment.first("Time")) or 0.0 for segment in segments], period=DAY)
    return starts - starts[0]


def _exact_step(stated: Rate, measured: np.ndarray) -> float:
    """Delta_X is rounded, and the starts of the segments tell its further digits if they agree with it."""
    step = float(measured.min())
    return step if abs(step * stated.hertz - 1) <= stated.rounding else 1 / stated.hertz


def _shifted(times: Column, firsts: np.ndarray, shifts: np.ndarray) -> StoredChannel:
    def read(start: int, stop: int) -> np.ndarray:
        return times[start:stop] + shifts[np.searchsorted(firsts, np.arange(start, stop), side="right") - 1]

    return StoredChannel(len(times), read)
