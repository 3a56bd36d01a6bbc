"""Points and commas in numbers: decimal marks, thousands separators, or separators of cells."""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxbearing.data.readers.cells import BLANK, NUMBER, split
from jaxbearing.data.readers.contents import notify
from jaxbearing.data.readers.header import titles_of
from jaxbearing.data.readers.vocabulary import LOWEST_RATE, RATE, RPM, Entry, is_named, split_unit
from jaxbearing.errors import DataError

Rows = list[tuple[int, list[str]]]  # the number and the cells of each

MARKS = frozenset(".,")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # may be a decimal fraction or thousands
HUNDREDS = re.compile(r"-?[1-9]\d\d")


def has_two_integer_columns(head: list[str], rows: Rows, names: list[str], start: int) -> bool:
    """Whether lines such as `512,498` are two integers, not one number with a decimal comma."""
    cells = [cells[0] for _, cells in rows]
    pairs = [cell.split(",") for cell in cells]
    if any(len(pair) != 2 for pair in pairs) or '"' in head[rows[0][0] - 1]:
        return False
    if any(whole == "-0" or re.match(r"0\d|\d+[eE]", fraction) for whole, fraction in pairs):
        return False
    if any(re.fullmatch(r"-?\d+,-\d+\s*", line) for line in head[start:]):
        return True
    above = [line for line in head[:start] if line.strip(BLANK)]
    if above and (names != ["1"] or titles_of(above[-1], ",", 2)):
        return len(split(above[-1], ",")) == 2
    wholes = [whole for whole, _ in pairs]
    if (
        len(wholes) > 2
        and wholes[0].isdigit()
        and wholes == [str(int(wholes[0]) + n) for n in range(len(wholes))]
    ):
        return True
    if set(wholes) == {"0"}:
        return False
    raise DataError(
        f"row {rows[0][0]} is {cells[0]!r}, which may be one number with a decimal comma or two whole "
        "numbers; add a header row with a name for each column"
    )


def refuse_commas_in_two_roles(rows: Rows) -> None:
    """In `0,053,1,2`, the padded cells show that every other comma is a decimal mark."""
    if any(re.search(r"[.,]", cell) for _, cells in rows for cell in cells):
        return
    padded = {at % 2 for _, cells in rows for at, cell in enumerate(cells) if re.fullmatch(r"0\d+", cell)}
    if padded == {1}:
        raise DataError(
            f"row {rows[0][0]} has commas both in and between numbers; save it with semicolons or tabs"
        )


def _numbers(rows: Rows, at: int) -> list[str]:
    return [cells[at] for _, cells in rows if at < len(cells) and NUMBER.fullmatch(cells[at])]


def _decimal_marks(numbers: list[str]) -> frozenset[str]:
    """Those in numbers such as `0,5`, where they cannot separate thousands."""
    return MARKS.intersection("".join(number for number in numbers if not GROUPED.fullmatch(number)))


def decimal_marks(rows: Rows) -> frozenset[str]:
    """The marks that are known to be decimal somewhere in the table."""
    return _decimal_marks([cell for _, cells in rows for cell in cells if NUMBER.fullmatch(cell)])


def doubtful_marks(rows: Rows, width: int, *, commas_are_quoted: bool) -> Iterator[frozenset[str]]:
    """For each column, the marks that may separate thousands in it.

    A table has one decimal mark, so the other is in doubt. Both are, among whole numbers in the hundreds.
    """
    in_table = decimal_marks(rows)
    for at in range(width):
        numbers = _numbers(rows, at)
        in_column = _decimal_marks(numbers)
        if not in_column and any(map(HUNDREDS.fullmatch, numbers)):
            yield MARKS
        elif in_table:
            yield frozenset(mark for mark in MARKS - in_column if in_table - {mark})
        else:
            yield frozenset("," if commas_are_quoted else "")


def with_plain_numbers(entries: list[Entry], marks: frozenset[str], path: Path) -> list[Entry]:
    """The settings, with a number such as `12.800` or `39,063` read by the table's decimal `marks`."""
    kept = []
    for name, value in entries:
        grouped = re.match(r"([1-9]\d{0,2})([.,])\d{3}(?![\d.,eE])(\s*[(\[]?[kKM])?", value)
        if not grouped:
            kept.append((name, value))
            continue
        whole, mark, prefix = grouped.groups()
        is_rate_or_speed = is_named(name, RATE, RPM)
        is_in_hertz_or_rpm = is_rate_or_speed and not prefix and split_unit(name)[1] in ("", "hz", "sps")
        is_too_slow = mark == "," and int(whole) < LOWEST_RATE  # so `25,600 Hz` is never 25.6 Hz
        if not is_in_hertz_or_rpm:
            is_thousands = mark == "," and marks == {"."} and not is_rate_or_speed
        elif marks or mark == ",":
            is_thousands = is_too_slow or mark not in marks
        else:
            notify(path, f"its {name!r} is not used, since {grouped[0]!r} may be in thousands or not")
            continue
        kept.append((name, value.replace(mark, "" if is_thousands else ".", 1)))
    return kept
