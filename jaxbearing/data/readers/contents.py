"""What each format's reader hands over, and the limits that all of them keep."""

import gzip
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from jaxbearing.data.readers.stored import Column, part_of
from jaxbearing.errors import DataError
from tfds_builders.messages import listing as listing
from tfds_builders.messages import notify as notify
from tfds_builders.native import Signals

MAX_BYTES = 4 * 2**30  # of a file, and of its contents once decompressed
MAX_CHANNELS = 256
LONGEST_NAME = 200  # of a column, since messages quote it
GZIP = b"\x1f\x8b"
ENCODINGS = {"utf-16": rb"\xff\xfe|\xfe\xff", "utf-16-le": rb"([\t\r\n -~]\0){16}"}
ALL_ROWS = range(1, 2**62)


class NoSignalError(DataError):
    """The file is sound, but there are no samples in it."""


class SpectrumError(DataError):
    """The values run along frequency, and not along time."""

    @classmethod
    def because(cls, evidence: str) -> "SpectrumError":
        return cls(f"{evidence}, so this is a spectrum; export the time waveform")


class Request(NamedTuple):
    """What a reader may use to do less work. `rows` are numbered as messages number them."""

    stream: bool = False
    rows: range = ALL_ROWS


class Rate(NamedTuple):
    """One source's word on the sample rate."""

    source: str
    hertz: float
    rounding: float = 0.0  # how far off it can be, as a fraction, given the digits that it came from
    has_unit: bool = True  # if not, `hertz` assumes seconds
    assumed: bool = False  # the file only suggests it, as by its names, so any other rate wins


class TextColumn(NamedTuple):
    """Each row's position in `texts`."""

    codes: Column
    texts: list[str]


@dataclass
class Contents:
    """Series that were recorded together, before time columns are told from signals.

    Attributes:
        units: Of the columns whose unit is given apart from their name.
        lines: In a text file, the line that each sample of a column came from.
        skipped: How many samples lie before these, in a stretch of a file.
        clocks: The columns that are known to be times, each with the period after which it starts again.
        texts: A table's columns of few distinct words, one of which may name each row's sensor.
        span: The times of the first and the last sample, on a clock that the whole file shares.
        only_signals: The format has no time columns.
        lacks_sensors: The table has a column for each row's sensor, but that column is empty.
    """

    columns: dict[str, Column]
    rates: list[Rate] = field(default_factory=list)
    rpm: float | None = None
    units: dict[str, str] = field(default_factory=dict)
    lines: dict[str, Column] = field(default_factory=dict)
    skipped: int = 0
    clocks: dict[str, float | None] = field(default_factory=dict)
    texts: dict[str, TextColumn] = field(default_factory=dict)
    span: tuple[float, float] | None = None
    only_signals: bool = False
    lacks_sensors: bool = False

    @classmethod
    def from_dataset(cls, signals: Signals, *, assumed: bool) -> "Contents":
        """Of a file in a public dataset's own layout."""
        rates = [Rate("its dataset", signals.sample_rate, assumed=assumed)] if signals.sample_rate else []
        return cls(dict(signals.channels), rates, signals.rpm, only_signals=True)

    @property
    def length(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    @property
    def is_table(self) -> bool:
        """Whether the columns are of one length, and some of them may be times."""
        return not self.only_signals and len(set(map(len, self.columns.values()))) == 1

    def number(self, name: str, index: int) -> int:
        """Of a sample's line in a text file, or else of the sample, from 1."""
        return int(self.lines[name][index : index + 1][0]) if name in self.lines else self.skipped + index + 1

    def row(self, name: str, index: int) -> str:
        """What a message calls the place of a sample."""
        return f"{'row' if self.lines else 'sample'} {self.number(name, index)}"

    def stretch(self, rows: range) -> "Contents":
        """Only the samples whose `number` is among `rows`."""
        if rows == ALL_ROWS or not self.columns:
            return self

        def kept(name: str) -> slice:
            indices = range(len(self.columns[name]))
            start, stop = (
                bisect_left(indices, bound, key=lambda index: self.number(name, index))
                for bound in (rows.start, rows.stop)
            )
            return slice(start, stop)

        first = kept(next(iter(self.columns)))
        return replace(
            self,
            columns={name: part_of(column, kept(name)) for name, column in self.columns.items()},
            lines={name: part_of(self.lines[name], kept(name)) for name in self.columns if self.lines},
            texts={
                name: TextColumn(part_of(codes, first), texts) for name, (codes, texts) in self.texts.items()
            },
            skipped=rows.start - 1,
        )


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(GZIP)) == GZIP


def open_text(path: Path, errors: str) -> IO[str]:
    opener = gzip.open if is_gzip(path) else open
    with opener(path, "rb") as file:
        start = file.read(64)
    encoding = next((name for name, pattern in ENCODINGS.items() if re.match(pattern, start)), "utf-8-sig")
    return opener(path, "rt", encoding=encoding, errors=errors)


def check_size(size: float, what: str = "its decompressed size") -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{what} is {size / 2**30:.1f} GiB, over the limit of {MAX_BYTES // 2**30} GiB; "
            "split it into shorter recordings"
        )


def check_width(columns: int) -> None:
    if columns > MAX_CHANNELS:
        raise DataError(
            f"has {columns} columns, over the limit of {MAX_CHANNELS} channels; "
            "save one column per channel and one row per sample"
        )


def sample_type(dtype: np.dtype) -> np.dtype:
    """float32 where that holds the values exactly, and otherwise float64."""
    return np.result_type(dtype, np.float32)


def distinct(names: Iterable[str]) -> list[str]:
    """Column names in which a blank becomes its position, and a repeat gains it."""
    result: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name[:LONGEST_NAME] or str(position)
        while name in result:
            name = f"{name}.{position}"
        result[name] = None
    return list(result)
