"""Finds the table of numbers in the first lines of a text file, by one rule for each thing to be found."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import filterfalse, islice, pairwise

from jaxbearing.data.readers import marks
from jaxbearing.data.readers.cells import (
    BLANK,
    NUMBER,
    Kind,
    column_kind,
    is_comment,
    kind_of,
    rows_of,
    split,
)
from jaxbearing.data.readers.contents import NoSignalError, check_width, distinct
from jaxbearing.data.readers.header import is_numbering, names_and_units, titles_of
from jaxbearing.data.readers.settings import settings_above, take_settings_beside
from jaxbearing.data.readers.vocabulary import TIME, Entry, is_named

SEPARATORS = ";\t|, "  # a tie goes to the earlier one; a space stands for any run of blanks
FEW_ROWS = 16
FIRST_ROWS = 3  # among which a header may still come
SAMPLE_ROWS = 200
NO_TABLE = "has no table of plain numbers; save one column per channel and one row per sample"


@dataclass(frozen=True)
class Layout:
    """A table that begins at the line `start`, counted from 0.

    Attributes:
        head: The file's first lines, without any settings that stood beside the table.
        decimal_marks: Those that the first rows are known to use.
        doubtful_marks: For each column, those that may separate thousands.
    """

    head: list[str]
    separator: str
    start: int
    names: list[str]
    kinds: list[Kind]
    units: dict[str, str]
    settings: list[Entry]
    decimal_marks: frozenset[str] = frozenset()
    doubtful_marks: tuple[frozenset[str], ...] = ()

    @property
    def numeric(self) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind is not Kind.TEXT]

    def rows(self, most: int | None = None) -> marks.Rows:
        return list(islice(rows_of(self.head, self.separator, self.kinds, self.start), most))


def find_layout(head: list[str], separator: str | None = None) -> Layout:
    """`separator` is given where the format states it."""
    sample = _sample(head)
    layout = _lay_out(head, separator or _separator(head, sample))
    is_one_number = layout.kinds == [Kind.NUMBER] and "," in sample[-1]
    if is_one_number and marks.has_two_integer_columns(head, layout.rows(), layout.names, layout.start):
        layout = _lay_out(head, ",")
    return _with_marks(layout)


def _lay_out(head: list[str], separator: str) -> Layout:
    head, beside = take_settings_beside(head, _sample(head), separator)
    kinds, row_count = _column_kinds(_sample(head), separator)
    start = _first_row(head, separator, kinds)
    names, units, start = _header(head, separator, kinds, start)
    are_notes_with_figures = (not names or separator == " ") and Kind.TEXT in kinds and row_count < FEW_ROWS
    if are_notes_with_figures:
        raise NoSignalError(NO_TABLE)
    check_width(len(names))
    kinds += [Kind.EMPTY] * (len(names) - len(kinds))
    names = distinct(names or [""] * len(kinds))
    settings = settings_above(head[:start], separator) + beside
    return Layout(head, separator, start, names, kinds, dict(zip(names, units, strict=False)), settings)


def _sample(head: list[str]) -> list[str]:
    """Rule: the end of the head is past any titles, so its lines show what a row looks like."""
    lines = [line for line in head if line.strip(BLANK) and not is_comment(line) and re.search(r"\d", line)]
    return lines[len(lines) // 2 :][-SAMPLE_ROWS:]


def _separator(head: list[str], sample: list[str]) -> str:
    """Rule: the separator leaves the most characters in numbers and times. In a tie, it splits the header."""

    def merit(separator: str) -> tuple[int, bool]:
        cells = (cell for line in sample[-50:] for cell in split(line[:1000], separator))
        titles = (split(line[:1000], separator) for line in head[:50] if separator != " ")
        splits_header = any(len(names) > 1 and _is_header_of_times(names) for names in titles)
        return sum(len(cell) for cell in cells if kind_of(cell) is not Kind.TEXT), splits_header

    return max(SEPARATORS, key=merit)


def _is_header_of_times(names: list[str]) -> bool:
    return is_named(names[0], TIME) and all(name[:1].isalpha() for name in names)


def _column_kinds(sample: list[str], separator: str) -> tuple[list[Kind], int]:
    """Rule: the commonest width of the lines with a number is the table's. Also gives how many there are."""
    rows = [cells for line in sample if Kind.NUMBER in map(kind_of, cells := split(line, separator))]
    if not rows or len(rows) < len(sample) / 4:
        example = f", not {sample[-1].strip()[:60]!r}" if sample else ""
        raise NoSignalError(NO_TABLE + example)
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    check_width(width)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return list(map(column_kind, columns)), len(rows)


def _first_row(head: list[str], separator: str, kinds: list[Kind]) -> int:
    """Rule: the table starts at the first row, unless a header follows it, as it follows a serial number."""

    def is_setting(row: tuple[int, list[str]]) -> bool:  # with its name in a column that rows leave empty
        return kinds[0] is Kind.EMPTY and kind_of(row[1][0]) is Kind.TEXT

    candidates, sound_rows = [], 0
    for number, cells in filterfalse(is_setting, rows_of(head, separator, kinds)):
        candidates.append(number - 1)
        # A name with a number for each channel looks like a row whose first cell is spoilt.
        sound_rows += kinds[0] is Kind.TEXT or kind_of(cells[0]) is not Kind.TEXT
        if sound_rows == FIRST_ROWS:
            break
    if len(candidates) < 2:
        raise NoSignalError(NO_TABLE)
    start = candidates[0]
    filled = [at for at, kind in enumerate(kinds) if at and kind is not Kind.EMPTY]
    for before, number in pairwise(candidates):
        lines = (line for line in head[before + 1 : number] if not is_comment(line))
        between = (titles_of(line, separator, len(kinds)) for line in lines)
        if len(kinds) > 1 and any(titles and all(titles[at].strip() for at in filled) for titles in between):
            start = number
    return start


def _header(
    head: list[str], separator: str, kinds: list[Kind], start: int
) -> tuple[list[str], list[str], int]:
    """Rule: names and units stand above the first row, unless that row numbers the columns."""
    names, units = names_and_units(head[:start], separator, len(kinds))
    above = split(head[start - 1], separator) if start else []
    if (
        names
        and len(above) == len(kinds) > 1
        and re.search(r" -?\d+$", above[0])
        and NUMBER.fullmatch(above[-1])
    ):
        start -= 1  # a first row with a word before its first number
    if not names and is_numbering(head[start : start + 20], separator, kinds):
        names, start = split(head[start], separator), start + 1
    if any(names) and not names[0]:
        firsts = (cells[0] for _, cells in rows_of(head, separator, kinds, start))
        names[0] = "index" if next(firsts, "") in ("0", "1") else ""
    return names, units, start


def _with_marks(layout: Layout) -> Layout:
    """Rule: a table has one decimal mark, and numbers that can be read in two ways are refused."""
    rows = layout.rows(SAMPLE_ROWS)
    if layout.separator == ",":
        marks.refuse_commas_in_two_roles(rows)
    is_quoted = any('"' in layout.head[number - 1] for number, _ in rows)
    commas_are_quoted = is_quoted and (layout.separator == "," or len(layout.kinds) == 1)
    doubtful = marks.doubtful_marks(rows, len(layout.kinds), commas_are_quoted=commas_are_quoted)
    return replace(layout, decimal_marks=marks.decimal_marks(rows), doubtful_marks=tuple(doubtful))
