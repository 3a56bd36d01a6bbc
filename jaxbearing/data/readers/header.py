"""The names and units of a text table's columns."""

import re
from itertools import pairwise

from jaxbearing.data.readers.cells import BLANK, Kind, is_comment, kind_of, split
from jaxbearing.data.readers.vocabulary import AXIS_UNIT, INDEX, RATE, SECONDS, STEP, TIME, is_named, is_unit


def titles_of(line: str, separator: str, width: int) -> list[str] | None:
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
        if not fits or cells[0].endswith((":", "=")) or _is_setting(cells[0]):
            continue
        if is_named(cells[0], TIME, INDEX) or all(kind_of(cell) in (Kind.TEXT, Kind.EMPTY) for cell in cells):
            return cells + [""] * (width - len(cells))
    return None


def _is_setting(cell: str) -> bool:
    """Such as `Sample rate: 25` before `600 Hz`, or `X Unit` before the unit of each channel."""
    name, *value = re.split(r"[:=]", cell)
    return is_named(name, AXIS_UNIT) or (bool(value) and is_named(name, RATE, STEP))


def names_and_units(above: list[str], separator: str, width: int) -> tuple[list[str], list[str]]:
    """The names and the units in the lines above a table."""
    lines = [titles_of(line, separator, width) for line in above[-50:] if line.strip(BLANK)]
    found = [titles for titles in lines if titles]
    units: list[str] = []
    if len(found) > 1:
        cells = [cell for cell in found[-1] if cell] or [""]
        follows_names = (found[-2], found[-1]) in pairwise(lines)
        mostly_units = sum(map(is_unit, cells)) >= len(cells) / (2 if follows_names else 1)
        if cells[0] in SECONDS or (mostly_units and not re.match(r"(?i)t$|time", cells[0])):
            units = found.pop()
    complete = [titles for titles in found if all(titles[1:])]
    return (complete or found or [[]])[-1], units


def is_numbering(lines: list[str], separator: str, kinds: list[Kind]) -> bool:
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
