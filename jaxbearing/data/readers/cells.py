"""The cells of a line of text: how to split them, what kind each is, and whether they are samples."""

import csv
import re
from collections.abc import Iterator
from enum import Enum, auto

from jaxbearing.data.readers.vocabulary import INDEX, RATE, STEP, TIME, is_named

BLANK = ";\t|, \r\n\xa0\0\x1a"
NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+\u2212]?\d+)?", re.ASCII)
MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|#[a-z/0]+[!?]|#n/?[av]", re.IGNORECASE)
CLOCK = (
    r"^(?:(?:[\d./-]{6,10}|\d\d?[ -]\w{3,9}[ -]\d{2,4}|\w{3,9} \d\d?,? \d{4}|\d+ days?),?[ T_]+)?"
    r"(?:(?P<hours>\d\d?):)?(?P<minutes>\d\d):(?P<seconds>\d\d(?:[.,]\d+)?)(?::(?P<millis>\d{1,3}))?"
    r" ?(?:[AaPp][Mm]|Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$"
)
CLOCK_SECONDS = (3600, 60, 1, 1e-3)  # that each of its parts counts
# A number gone wrong, such as "1,234.5", "(0.5)" or "0.125 g", is to be refused, not passed over as a title.
SPOILT = re.compile(
    r"\W{0,2}\d[\d,'\s]*([.\uff0e][\d,]+)?\W?|([a-z]{1,9} )?-?\d+[.,]\d{2,}( ?[^\W\d]\S{0,4})?"
)
DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}")


class Kind(Enum):
    NUMBER = auto()
    CLOCK = auto()  # a time of day, with or without its date
    TEXT = auto()
    EMPTY = auto()


def kind_of(cell: str) -> Kind:
    if NUMBER.fullmatch(cell):
        return Kind.NUMBER
    return Kind.EMPTY if not cell else Kind.CLOCK if re.match(CLOCK, cell, re.ASCII) else Kind.TEXT


def seconds_of_day(cell: str) -> float | None:
    """Of a time of day, with or without its date."""
    clock = re.match(CLOCK, cell, re.ASCII)
    if not clock:
        return None
    parts = (float(part.replace(",", ".")) for part in clock.groups("0"))
    return sum(part * seconds for part, seconds in zip(parts, CLOCK_SECONDS, strict=True))


def split(line: str, separator: str) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    if separator == " ":
        line = " ".join(line.split())
    line = line.rstrip("\n")
    quoted = '"' in line
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if quoted
        else line.split(separator)
    )
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(line: str) -> bool:
    return line.startswith(("#", "%", "//")) and not MISSING.match(line)


def column_kind(cells: tuple[str, ...]) -> Kind:
    found = set(map(kind_of, cells))
    spoilt = {cell for cell in cells if re.match(r"\W?\d+[.,]\d", cell) and not DATE.match(cell)}
    if Kind.CLOCK in found:
        return Kind.CLOCK
    if Kind.NUMBER in found or len(spoilt) > 2 or all(map(MISSING.fullmatch, cells)):
        return Kind.NUMBER
    return Kind.TEXT if Kind.TEXT in found else Kind.EMPTY


def is_row(cells: list[str], kinds: list[Kind]) -> bool:
    """Whether these are samples, sound or not, rather than a title, a header or a footer."""
    due = [
        (cell, kind) for cell, kind in zip(cells, kinds, strict=False) if kind in (Kind.NUMBER, Kind.CLOCK)
    ]
    good = [
        kind_of(cell) is kind or bool(MISSING.fullmatch(cell) or SPOILT.fullmatch(cell[:100]))
        for cell, kind in due
        if cell
    ]
    if not good or (kind_of(cells[0]) is Kind.TEXT and is_named(cells[0], RATE, STEP)):
        return False
    if kinds[0] is Kind.TEXT and len(cells) < len(kinds):
        return False
    return good[0] or (sum(good) >= max(2, len(good) - 1) and not is_named(cells[0], TIME, INDEX))


def rows_of(
    head: list[str], separator: str, kinds: list[Kind], start: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The number, counted from 1, and the cells of each line that is a row."""
    for number, line in enumerate(head[start:], start + 1):
        if not is_comment(line) and is_row(cells := split(line, separator), kinds):
            yield number, cells
