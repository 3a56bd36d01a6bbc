"""What each format's reader hands over, and the limits that all of them keep."""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from jaxbearing.errors import DataError
from tfds_builders.messages import listing as listing
from tfds_builders.messages import notify as notify
from tfds_builders.native import Signals

MAX_BYTES = 4 * 2**30  # of a file, and of its contents once decompressed
MAX_CHANNELS = 256
LONGEST_NAME = 200  # of a column, since messages quote it


class NoSignalError(DataError):
    """The file is sound, but there are no samples in it."""


class Rate(NamedTuple):
    """One source's word on the sample rate."""

    source: str
    hertz: float
    rounding: float = 0.0  # how far off it can be, as a fraction, given the digits that it came from
    has_unit: bool = True  # if not, `hertz` assumes seconds


@dataclass
class Contents:
    """A file's series, before time columns are told from signals.

    Attributes:
        units: Of the columns whose unit is given apart from their name.
        skipped: The samples before these, in an excerpt of a file.
        lines: In a text file, the line that each sample came from.
        clocks: The columns that held dates or times of day, and now hold seconds.
        only_signals: The format has no time columns.
    """

    columns: dict[str, np.ndarray]
    rates: list[Rate] = field(default_factory=list)
    rpm: float | None = None
    units: dict[str, str] = field(default_factory=dict)
    skipped: int = 0
    lines: np.ndarray | None = None
    clocks: list[str] = field(default_factory=list)
    only_signals: bool = False

    @classmethod
    def from_dataset(cls, signals: Signals) -> "Contents":
        """Of a file in a public dataset's own layout."""
        rates = [Rate("its dataset", signals.sample_rate)] if signals.sample_rate else []
        return cls(signals.channels, rates, signals.rpm, only_signals=True)

    def row(self, index: int) -> str:
        """What a message calls the place of a sample."""
        return f"sample {self.skipped + index + 1}" if self.lines is None else f"row {self.lines[index]}"


class Excerpts(NamedTuple):
    """A file that can be read a few rows at a time."""

    length: int
    read: Callable[[range], Contents]

    @classmethod
    def whole(cls, contents: Contents) -> "Excerpts":
        """Of a file that cannot, and so is all in its first excerpt."""
        return cls(0, lambda _: contents)


def open_text(path: Path, errors: str) -> IO[str]:
    with path.open("rb") as file:
        is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if is_utf16 else "utf-8-sig", errors=errors)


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


def distinct(names: Iterable[str]) -> list[str]:
    """Column names in which a blank becomes its position, and a repeat gains it."""
    result: list[str] = []
    for position, name in enumerate(names, 1):
        name = name[:LONGEST_NAME] or str(position)
        while name in result:
            name = f"{name}.{position}"
        result.append(name)
    return result
