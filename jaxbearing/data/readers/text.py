"""CSV, TSV and other text, plain or gzipped, read in blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from jaxbearing.data.readers import lvm, vocabulary
from jaxbearing.data.readers.cells import BLANK, Kind
from jaxbearing.data.readers.contents import (
    ALL_ROWS,
    MAX_BYTES,
    Contents,
    NoSignalError,
    Request,
    check_size,
    is_gzip,
    notify,
    open_text,
)
from jaxbearing.data.readers.formats import not_read
from jaxbearing.data.readers.layout import Layout, find_layout
from jaxbearing.data.readers.marks import with_plain_numbers
from jaxbearing.data.readers.slower import by_rate
from jaxbearing.data.readers.stored import Column, Spill, blocks
from jaxbearing.data.readers.table import Table
from jaxbearing.errors import DataError
from tfds_builders.errors import DatasetError
from tfds_builders.ottawa import parse as ottawa
from tfds_builders.sq import parse as sq

BLOCK = 2**20  # characters
LONGEST_LINE = 2**26  # a whole signal may lie on one line
LONG_BYTES = 2**24  # a shorter file's numbers stay in memory
HEAD_LINES = 1000
BEST_COMPRESSION = 1032  # of gzip
MARKUP = {"a JSON file": r'\s*(\[\s*)?(\{\s*"|\[\s*[-\d])', "an XML or HTML file": r"\s*<[?!\w]"}


def read(path: Path, request: Request) -> list[Contents]:
    if request.rows == ALL_ROWS and (native := _native(path)):
        return [native]
    most_characters = path.stat().st_size * (BEST_COMPRESSION if is_gzip(path) else 1)
    spill = Spill() if request.stream and most_characters >= LONG_BYTES else None
    with open_text(path, errors="replace") as file:
        texts = _blocks(file)
        first = next(texts, "")
        _refuse_binary(first, path)
        headers = lvm.Headers.found_in(first)
        texts = chain([_stand_upright(first)], texts)
        try:
            layout, texts = (
                lay_out(headers.taken_from(texts), headers.separator) if headers else lay_out(texts)
            )
        except NoSignalError:
            if markup := next((name for name, start in MARKUP.items() if re.match(start, first)), None):
                raise not_read(markup) from None
            raise
        if 4 * len(layout.numeric) * most_characters > MAX_BYTES:  # else too few rows for the limit
            _check_line_count(path, len(layout.numeric))
        # The times of an LVM file's later segments depend on the earlier ones.
        contents, filled = parse(layout, texts, ALL_ROWS if headers else request.rows, spill, path)
    return (
        headers.applied_to(contents, filled, layout, spill) if headers else by_rate(contents, filled, spill)
    )


def lay_out(texts: Iterator[str], separator: str | None = None) -> tuple[Layout, Iterator[str]]:
    """The layout of the table in these blocks of lines, and the blocks from its first row on."""
    texts = (text.replace("\u2212", "-") for text in texts)
    lines = next(texts).split("\n", HEAD_LINES)
    layout = find_layout(lines[:HEAD_LINES], separator)
    return layout, chain(["\n".join(layout.head[layout.start :] + lines[HEAD_LINES:])], texts)


def parse(
    layout: Layout, texts: Iterator[str], rows: range, spill: Spill | None, path: Path
) -> tuple[Contents, dict[str, int]]:
    """The table's columns, and how many cells of each are filled."""
    table = Table(layout, rows, spill)
    for text in texts:
        table.parse(text)
    if table.footer:
        notify(path, f"the numbers end before row {table.footer[0]}, {table.footer[1][:60]!r}")
    lines = table.lines.finish()
    if not len(lines):
        raise DataError("has no samples in those rows")
    if len(layout.names) == 1:
        _tell_of_blank_rows(lines, path)

    columns, settings = {}, list(layout.settings)
    for at, growing in table.numbers.items():
        name, column = layout.names[at], growing.finish()
        first = float(column[:1][0])
        if len(lines) <= 2 or table.filled[at] > np.isfinite(first):
            columns[name] = column
        elif table.filled[at]:
            settings.append((name, f"{first:.15g}"))
        elif not re.fullmatch(rf"(?i)comments?|notes?|x_value.*|.*=.*|{at + 1}", name):
            notify(path, f"column {name!r} is empty from row {lines[:1][0]} on, and is left out")
    settings = with_plain_numbers(settings, layout.decimal_marks, path)
    clocks = [name for name, kind in zip(layout.names, layout.kinds, strict=True) if kind is Kind.CLOCK]
    empty = [layout.names[at] for at, count in table.filled.items() if not count]
    contents = Contents(
        columns,
        vocabulary.stated_rates(settings),
        vocabulary.stated_rpm(settings),
        units=layout.units | dict.fromkeys(clocks, "s"),
        lines=dict.fromkeys(columns, lines),
        clocks=dict.fromkeys(clocks, vocabulary.HALF_DAY),
        texts={layout.names[at]: words for at, codes in table.words.items() if (words := codes.finish())},
        lacks_sensors=any(vocabulary.is_named(name, vocabulary.SENSOR) for name in empty),
    )
    return contents, {layout.names[at]: count for at, count in table.filled.items()}


def _tell_of_blank_rows(lines: Column, path: Path) -> None:
    """In a table of one column, a blank row may be a lost sample, unless every row is followed by one."""
    pieces = list(blocks(len(lines) - 1))
    usual = min((np.diff(lines[rows.start : rows.stop + 1]).min(initial=2) for rows in pieces), default=1)
    first, count = None, 0
    for rows in pieces:
        numbers = lines[rows.start : rows.stop + 1]
        skips = numbers[:-1][np.diff(numbers) > usual]
        first = first or next(iter(skips + 1), None)
        count += len(skips)
    if count:
        notify(path, f"row {first} has no value; passed over {count} such rows as blank")


def _refuse_binary(text: str, path: Path) -> None:
    start = text[:1000]
    if start.count("\0") > 1 or len(re.findall(r"[\x00-\x08\x0e-\x19]", start)) > 2 + len(start) / 50:
        if is_gzip(path):
            raise not_read("a gzipped file other than text", "unpack it")
        raise not_read(f"a binary {path.suffix[:12] + ' ' if path.suffix else ''}file of an unknown kind")


def _native(path: Path) -> Contents | None:
    # A dataset's file that was damaged or saved again is left to the general reader, which names the row.
    with suppress(DatasetError):
        stated = sq.parse(path)
        native = stated or ottawa.parse_csv(path)
        if native and all(np.isfinite(samples).all() for samples in native.channels.values()):
            return Contents.from_dataset(native, assumed=not stated)
    return None


def _blocks(file: IO[str]) -> Iterator[str]:
    """Whole lines, about a block of them at a time."""
    while block := file.read(BLOCK):
        rest = file.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise DataError(f"has a line of over {LONGEST_LINE} characters; save one row per sample")
        yield (block + rest).removesuffix("\n")


def _check_line_count(path: Path, width: int) -> None:
    characters = lines = 0
    with open_text(path, errors="replace") as file:
        for block in iter(partial(file.read, BLOCK), ""):
            characters += len(block)
            lines += block.count("\n")
            check_size(characters, "its decompressed size, so far,")
            check_size(8 * width * lines, "the size of its numbers, so far,")


def _stand_upright(block: str) -> str:
    """A signal that was saved as one long row, as a column."""
    above, _, last = block.rstrip(BLANK).rpartition("\n")
    separator = next((mark for mark in ";\t ," if last.count(mark) > 256), None)
    if separator is None or len(above) > len(last) / 4:
        return block
    cells = last.replace(", ", " ").split(None if separator == " " else separator)
    return above + "\n" * bool(above) + "\n".join(cell or '""' for cell in cells)
