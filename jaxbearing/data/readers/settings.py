"""An instrument's settings in a text file: above the table, under their names, or beside the rows."""

import re
from itertools import pairwise

from jaxbearing.data.readers.cells import BLANK, MISSING, Kind, kind_of, split
from jaxbearing.data.readers.vocabulary import (
    AXIS_UNIT,
    RATE,
    STEP,
    VAGUE_STEP,
    Entry,
    is_named,
    with_plain_units,
)

LAST_ROWS = 8  # of the head: these are past any settings, and show which columns hold the samples
MOST_BESIDE = 64  # cells of settings in one line
LONGEST_LINE = 2000
# As in `25 600 Hz`, but not `500 500`, which is a value for each of two channels.
SPACED_THOUSANDS = re.compile(
    r"(?<![\w.,])([1-9]\d{0,2})[ '\u2019\xa0\u202f\ufffd](?!\1\b)(\d{3})(?=([.,]\d+)?[\s;\"]*(Hz|$))"
)


def settings_above(lines: list[str], separator: str) -> list[Entry]:
    """The settings in the lines above a table."""
    rows = [split(line[:LONGEST_LINE], separator) for line in lines if line.strip(BLANK)]
    entries = [entry for line in lines for entry in _entries(line)]
    entries += [entry for line in lines for entry in _axis_unit(line)]
    for names, values in pairwise(rows):
        entries += [(names[at], values[at]) for at in _under_names(names, values)]
    return entries


def _under_names(names: list[str], values: list[str]) -> list[int]:
    """The positions of numbers that stand under a row of names."""
    if len(names) < 2 or Kind.NUMBER in map(kind_of, names):
        return []
    return [
        at for at, (name, value) in enumerate(zip(names, values, strict=False)) if name and _is_number(value)
    ]


def _is_number(cell: str) -> bool:
    return kind_of(cell) is Kind.NUMBER


def _axis_unit(line: str) -> list[Entry]:
    """`Horizontal Units,s` has no number in it, and yet says what the steps between samples are in."""
    name, value, *_ = [*re.split(r"[,;|\t:=]+", line[:LONGEST_LINE].replace('"', "")), ""]
    return [(name.strip(), value.strip())] if is_named(name, AXIS_UNIT) else []


def _entries(line: str) -> list[Entry]:
    """The `name: value` pairs in a line of metadata, however they are punctuated."""
    line = SPACED_THOUSANDS.sub(r"\1\2", with_plain_units(line[:LONGEST_LINE]))
    if re.search(r"\D,\s*\d", line):  # commas part the cells here, except in "12,000 Hz"
        line = re.sub(r"(?<=\d),(?!(\d{3},)?\d+\s*k?Hz)", ";", line)
    line = line.replace('"', "")
    pieces = re.split(r"(?<![\w.,])(?<![eE][-+])(?=\+?\d)|(?<=\D,)(?=\d)", line)
    names = list(map(_last_name, pieces))
    entries = []
    for name, value in zip(names, pieces[1:], strict=False):
        tail = name.split()[-4:]  # a sentence may lead up to the name
        options = [" ".join(tail[skip:]).lstrip("#%/") for skip in range(len(tail))]
        entries.append((next((o for o in options if is_named(o, RATE, STEP)), name), value))
    return entries


def _last_name(text: str) -> str:
    """The last cell before a value, or the last two if one is its unit, as in `Sample rate,kHz,`."""
    cells = re.split(r"[,;|\t]|\s{2}|\s-\s", text.rstrip(BLANK + ":="))
    with_unit = " ".join(cells[-2:])
    return with_unit if is_named(with_unit, RATE, STEP, VAGUE_STEP) else cells[-1]


def take_settings_beside(head: list[str], sample: list[str], separator: str) -> tuple[list[str], list[Entry]]:
    """The head without the settings that share lines with the samples or their header, and those settings."""
    last_rows = [split(line, separator) for line in sample[-LAST_ROWS:]]
    last_rows = [cells for cells in last_rows if sum(map(_is_number, cells))]
    inside = {at for cells in last_rows for at, cell in enumerate(cells) if cell}
    numeric = [at for at in inside if all(cells[at:] and _is_number(cells[at]) for cells in last_rows)]
    if separator == " " or not numeric:
        return head, []

    cleared, entries = list(head), []
    above: list[str] = []
    above_number = 0
    for number, line in enumerate(head):
        cells = split(line, separator) if line.count(separator) >= len(inside) else []
        outside = [at for at, cell in enumerate(cells) if cell and at not in inside]
        if 0 < len(outside) <= MOST_BESIDE and len(cells) > max(inside) and all(cells[at] for at in numeric):
            is_row = all(_is_number(cells[at]) for at in numeric)
            is_header = not any(_is_number(cells[at]) for at in inside)
            named = _under_names(above, cells) if is_header else []
            if named == outside:
                entries += [(above[at], cells[at]) for at in named]
                cleared[above_number] = _without(above, named, separator)
                cleared[number] = _without(cells, named, separator)
            elif _starts_a_setting(cells, outside, is_row=is_row) and (is_row or is_header):
                entries += _pairs(cells, outside)
                cleared[number] = _without(cells, outside, separator)
        if line.strip(BLANK):
            above, above_number = cells, number
    return cleared, entries


def _starts_a_setting(cells: list[str], outside: list[int], *, is_row: bool) -> bool:
    """A word with a value does. Beside a header, it stands apart and its value is a number."""
    first = outside[0]
    if kind_of(cells[first]) is not Kind.TEXT or MISSING.fullmatch(cells[first]):
        return False
    if is_row:
        return len(outside) > 1 or bool(re.search(r"[:=]\s*\d", cells[first]))
    return first > 0 and not cells[first - 1] and any(_is_number(cells[at]) for at in outside)


def _pairs(cells: list[str], outside: list[int]) -> list[Entry]:
    """Each word with the value after it, and the unit after that."""
    words = [at for at in outside if kind_of(cells[at]) is Kind.TEXT]
    entries = [entry for at in words if at + 1 not in outside for entry in _entries(cells[at])]
    for at in (at for at in words if at + 1 in outside):
        unit = cells[at + 2] if at + 2 in words and _is_number(cells[at + 1]) else ""
        entries.append((cells[at], f"{cells[at + 1]} {unit}".strip()))
    return entries


def _without(cells: list[str], positions: list[int], separator: str) -> str:
    kept = ("" if at in positions else cell for at, cell in enumerate(cells))
    return separator.join(f'"{cell}"' if separator in cell else cell for cell in kept).rstrip(separator)
