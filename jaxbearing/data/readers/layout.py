"""Finds the table of numbers in the first lines of a text file: its separator, header and first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice, pairwise

from jaxbearing.data.readers.contents import NoSignalError, check_width, distinct
from jaxbearing.data.readers.vocabulary import INDEX, RATE, SECONDS, STEP, TIME, is_named, is_unit
from jaxbearing.errors import DataError

SEPARATORS = ";\t|, "  # a tie goes to the earlier one; a space stands for any run of blanks
FEW_ROWS = 16
NO_TABLE = "has no table of plain numbers; save one column per channel and one row per sample"
BLANK = ";\t|, \r\n\xa0\0\x1a"
NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+\u2212]?\d+)?", re.ASCII)
MISSING = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|#[a-z/0]+[!?]|#n/?[av]", re.IGNORECASE)
CLOCK = (
    r"^(?:(?:[\d./-]{6,10}|\d\d?[ -]\w{3,9}[ -]\d{2,4}|\w{3,9} \d\d?,? \d{4}),?[ T_]+)?"
    r"(?:(?P<hours>\d\d?):)?(?P<minutes>\d\d):(?P<seconds>\d\d(?:[.,]\d+)?)"
    r" ?(?:[AP]M|Z|UTC|[-+]\d\d:?\d\d)?$"
)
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


@dataclass(frozen=True)
class Layout:
    """A table that begins at the line `start`, counted from 0, under the `metadata` entries."""

    separator: str
    start: int
    names: list[str]
    kinds: list[Kind]
    units: dict[str, str]
    metadata: list[tuple[str, str]]

    @property
    def numeric(self) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind is not Kind.TEXT]


def find_layout(head: list[str]) -> Layout:
    filled = [line for line in head if line.strip(BLANK) and not is_comment(line)]
    # The end of the head is past any titles. A few lines of it do, the fewer the wider they are.
    sample = [line for line in filled if re.search(r"\d", line)]
    sample = sample[len(sample) // 2 :][-200:]
    separator = max(SEPARATORS, key=lambda separator: _score(sample, separator))
    layout = _lay_out(head, sample, separator)
    if layout.kinds == [Kind.NUMBER] and "," in sample[-1] and _has_two_integer_columns(head, layout):
        layout = _lay_out(head, sample, ",")
    _refuse_ambiguous_numbers(head, layout)
    return layout


def _score(sample: list[str], separator: str) -> int:
    """How many characters this separator leaves in whole numbers and times."""
    cells = (cell for line in sample[-50:] for cell in split(line[:1000], separator))
    return sum(len(cell) for cell in cells if kind_of(cell) is not Kind.TEXT)


def _lay_out(head: list[str], sample: list[str], separator: str) -> Layout:
    rows = [cells for line in sample if Kind.NUMBER in map(kind_of, cells := split(line, separator))]
    if not rows or len(rows) < len(sample) / 4:
        example = f", not {sample[-1].strip()[:60]!r}" if sample else ""
        raise NoSignalError(NO_TABLE + example)
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    check_width(width)
    kinds = [_column_kind(column) for column in zip(*(row for row in rows if len(row) == width), strict=True)]

    candidates = [number - 1 for number, _ in islice(_rows(head, separator, kinds), 3)]
    if len(candidates) < 2:
        raise NoSignalError(NO_TABLE)
    # A stray line or two of numbers above the header, such as a serial number, is metadata.
    start = candidates[0]
    for before, number in pairwise(candidates):
        between = (
            _titles(line, separator, width) for line in head[before + 1 : number] if not is_comment(line)
        )
        if width > 1 and any(titles and all(map(str.strip, titles[1:])) for titles in between):
            start = number

    names, units = _header(head[:start], separator, width)
    above = split(head[start - 1], separator) if start else []
    if names and len(above) == width > 1 and re.search(r" -?\d+$", above[0]) and NUMBER.fullmatch(above[-1]):
        start -= 1  # a first row with a word before its first number
    if not names and _is_numbering(head[start : start + 20], separator, kinds):
        names, start = split(head[start], separator), start + 1
    if (not names or separator == " ") and Kind.TEXT in kinds and len(rows) < FEW_ROWS:  # notes, with figures
        raise NoSignalError(NO_TABLE)
    check_width(len(names))
    kinds += [Kind.EMPTY] * (len(names) - width)
    names = names or [""] * width
    if not names[0] and any(names):
        firsts = (cells[0] for _, cells in _rows(head, separator, kinds, start))
        names[0] = "index" if next(firsts, "") in ("0", "1") else ""
    names = distinct(names)
    metadata = [entry for line in head[:start] for entry in _entries(line)]
    return Layout(separator, start, names, kinds, dict(zip(names, units, strict=False)), metadata)


def _column_kind(cells: tuple[str, ...]) -> Kind:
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


def _titles(line: str, separator: str, width: int) -> list[str] | None:
    """A line's cells, if they can be the names or the units of `width` columns."""
    line = re.sub(r"^(#+|%|//)\s*(?=[^,;])", "", line.strip("\n")) if is_comment(line) else line
    if width == 1 and (separator == " " or len(split(line, separator)) < 2):
        cells = [line.strip(BLANK + '"')]
        is_entry = re.search(r"[:=]\s*\S|[,;]\s*\d|^\W*$|^sep=", cells[0]) or is_named(
            re.split(r"\d", cells[0])[0], RATE, STEP
        )
        return None if is_entry and cells[0] != "-" else cells
    attempts = [split(line, separator)]
    if separator == " ":  # names may have spaces in them
        attempts += [
            re.split(gap, line.strip()[:10_000]) for gap in (r"\s+(?![\s(\[])", r"\s{2,}|\t", r",\s*")
        ]
    for cells in attempts:
        room = len(cells) if separator == " " else line.count(separator) + 1
        fits = len(cells) == width or (separator != " " and len(cells) > 1 and room >= width)
        if not fits or cells[0].endswith((":", "=")):
            continue
        if is_named(cells[0], TIME, INDEX) or all(kind_of(cell) in (Kind.TEXT, Kind.EMPTY) for cell in cells):
            return cells + [""] * (width - len(cells))
    return None


def _header(above: list[str], separator: str, width: int) -> tuple[list[str], list[str]]:
    """The names and the units in the lines above a table."""
    found = [titles for line in above[-50:] if (titles := _titles(line, separator, width))]
    units: list[str] = []
    if len(found) > 1:
        cells = [cell for cell in found[-1] if cell] or [""]
        mostly_units = 2 * sum(map(is_unit, cells)) >= len(cells)
        if cells[0] in SECONDS or (mostly_units and not re.match(r"(?i)t$|time", cells[0])):
            units = found.pop()
    complete = [titles for titles in found if all(titles[1:])]
    return (complete or found or [[]])[-1], units


def _is_numbering(lines: list[str], separator: str, kinds: list[Kind]) -> bool:
    """Whether the first line numbers the columns, as pandas does for columns without a name."""
    first, *rest = (cells for line in lines if line.strip(BLANK) and (cells := split(line, separator)))
    numbers = [cell for cell in first if cell]
    if (
        not rest
        or len(first) < 2
        or numbers not in ([str(n + k) for n in range(len(numbers))] for k in (0, 1))
    ):
        return False
    leading = [float(row[0].replace(",", ".")) for row in rest if re.fullmatch(r"-?\d+([.,]\d+)?", row[0])]
    whole = all(cell.lstrip("-").isdigit() for row in rest for cell in row)
    return not first[0] or (leading != sorted(leading) and not whole)


def _entries(line: str) -> list[tuple[str, str]]:
    """The `name: value` pairs in a line of metadata, however they are punctuated."""
    line = line[:2000]
    if re.search(r"\D,\s*\d", line):  # commas part the cells here, except in "12,000 Hz"
        line = re.sub(r"(?<=\d),(?!\d+\s*k?Hz)", ";", line)
    line = line.replace('"', "")
    pieces = re.split(r"(?<![\w.,])(?<![eE][-+])(?=\+?\d)|(?<=\D,)(?=\d)", line)
    names = [re.split(r"[,;|\t]|\s{2}|\s-\s", piece.rstrip(BLANK + ":="))[-1] for piece in pieces]
    entries = []
    for name, value in zip(names, pieces[1:], strict=False):
        tail = name.split()[-4:]  # a sentence may lead up to the name
        options = [" ".join(tail[skip:]).lstrip("#%/") for skip in range(len(tail))]
        entries.append((next((o for o in options if is_named(o, RATE, STEP)), name), value))
    return entries


def _rows(
    head: list[str], separator: str, kinds: list[Kind], start: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The number, counted from 1, and the cells of each line that is a row."""
    for number, line in enumerate(head[start:], start + 1):
        if not is_comment(line) and is_row(cells := split(line, separator), kinds):
            yield number, cells


def _has_two_integer_columns(head: list[str], layout: Layout) -> bool:
    """Whether lines such as `512,498` are two integers, not one number with a decimal comma."""
    rows = list(_rows(head, layout.separator, layout.kinds, layout.start))
    cells = [cells[0] for _, cells in rows]
    pairs = [cell.split(",") for cell in cells]
    if any(len(pair) != 2 for pair in pairs) or '"' in head[rows[0][0] - 1]:
        return False
    if any(whole == "-0" or re.match(r"0\d|\d+[eE]", fraction) for whole, fraction in pairs):
        return False
    if any(re.fullmatch(r"-?\d+,-\d+\s*", line) for line in head[layout.start :]):
        return True
    above = [line for line in head[: layout.start] if line.strip(BLANK)]
    if above and (layout.names != ["1"] or _titles(above[-1], ",", 2)):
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


def _refuse_ambiguous_numbers(head: list[str], layout: Layout) -> None:
    rows = list(islice(_rows(head, layout.separator, layout.kinds, layout.start), 200))
    if layout.separator == "," and not any(re.search(r"[.,]", cell) for _, cells in rows for cell in cells):
        padded = {at % 2 for _, cells in rows for at, cell in enumerate(cells) if re.fullmatch(r"0\d+", cell)}
        if padded == {1}:
            raise DataError(
                f"row {rows[0][0]} has commas both in and between numbers; save it with semicolons or tabs"
            )
    for at, name in enumerate(layout.names):
        column = [(number, cells[at].lstrip("-")) for number, cells in rows if at < len(cells)]
        marked = [(number, cell) for number, cell in column if not cell.isdigit()]
        in_hundreds = any(re.fullmatch(r"[1-9]\d\d", cell) for _, cell in column)
        if marked and in_hundreds and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked):
            raise DataError(
                f"row {marked[0][0]}, column {name!r}: {marked[0][1]!r} may have a decimal mark or a "
                "thousands separator; save the file without thousands separators"
            )
