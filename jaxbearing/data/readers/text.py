"""CSV, TSV and other text, read in blocks."""

import csv
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import MAX_BYTES, Contents, Excerpts, check_size, notify, open_text
from jaxbearing.data.readers.layout import BLANK, Kind, Layout, find_layout
from jaxbearing.data.readers.table import Series, Table
from jaxbearing.errors import DataError
from tfds_builders.errors import DatasetError
from tfds_builders.ottawa import parse as ottawa
from tfds_builders.sq import parse as sq

BLOCK = 2**20  # characters
LONGEST_LINE = 2**26  # a whole signal may lie on one line
LONG_BYTES = 2**24
HEAD_LINES = 1000
HALF_DAY = 12 * 3600


def read(path: Path) -> Contents:
    if native := _native(path):
        return native
    parts: list[Series] = []
    layout = _parse(path, parts.append)
    pieces = [*zip(*parts, strict=True)]
    parts.clear()  # so that each column's pieces are freed as it is joined
    return _contents(path, layout, [np.concatenate(pieces.pop(0)) for _ in range(len(pieces))], set())


def excerpts(path: Path) -> Excerpts:
    """Text cannot be entered at a row, so a long file's numbers are first written to a temporary file."""
    if whole := read(path) if path.stat().st_size < LONG_BYTES else _native(path):
        return Excerpts.whole(whole)
    told: set[str] = set()

    def read_rows(rows: range) -> Contents:
        spill.seek(8 * width * rows.start)
        lines, *columns = np.frombuffer(spill.read(8 * width * len(rows))).reshape(-1, width).T
        return _contents(path, layout, [lines.astype(np.uint32), *columns], told)

    def keep(part: Series) -> None:
        try:
            spill.write(np.column_stack(part).tobytes())
            spill.flush()
        except OSError as error:
            raise DataError(f"needs room in {gettempdir()} ({error.strerror}); set TMPDIR") from None

    spill = TemporaryFile()  # noqa: SIM115
    weakref.finalize(read_rows, spill.close)
    layout = _parse(path, keep)
    width = 1 + len(layout.numeric)
    return Excerpts(spill.tell() // (8 * width), read_rows)


def _native(path: Path) -> Contents | None:
    # A dataset's file that was damaged or saved again is left to the general reader, which names the row.
    with suppress(DatasetError):
        native = sq.parse(path) or ottawa.parse_csv(path)
        if native and all(np.isfinite(samples).all() for samples in native.channels.values()):
            return Contents.from_dataset(native)
    return None


def _blocks(file: IO[str]) -> Iterator[str]:
    """Whole lines, about a block of them at a time."""
    while block := file.read(BLOCK):
        rest = file.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise DataError(f"has a line of over {LONGEST_LINE} characters; save one row per sample")
        yield (block + rest).replace("\u2212", "-").removesuffix("\n")


def _parse(path: Path, keep: Callable[[Series], None]) -> Layout:
    """Hand each block's rows to `keep`."""
    with open_text(path, errors="replace") as file:
        blocks = _blocks(file)
        first = next(blocks, "")
        if first[:1000].count("\0") > 1:
            raise DataError("is neither MAT, WAV, FLAC, NPY, NPZ, TDMS nor text; export it as CSV (UTF-8)")
        first = _stand_upright(first)
        try:
            layout = find_layout(first.split("\n", HEAD_LINES)[:HEAD_LINES])
            if 4 * len(layout.numeric) * path.stat().st_size > MAX_BYTES:  # else too few rows for the limit
                check_size(8 * len(layout.numeric) * _count_lines(path), "the size of its numbers")
            table = Table(layout)
            for block in chain([first.split("\n", layout.start)[-1]], blocks):
                keep(table.parse(block))
        except csv.Error as error:
            raise DataError(f"is not a table of numbers ({error})") from None
    if table.footer:
        notify(path, f"the numbers end before row {table.footer[0]}, {table.footer[1][:60]!r}")
    return layout


def _contents(path: Path, layout: Layout, series: Series, told: set[str]) -> Contents:
    """`told` has the columns that an earlier excerpt gave a notice about."""
    lines, names = series[0], [layout.names[at] for at in layout.numeric]
    columns = dict(zip(names, series[1:], strict=True))
    contents = Contents(columns, *vocabulary.stated(layout.metadata), units=layout.units, lines=lines)

    def tell(name: str, message: str) -> None:
        if name not in told:
            told.add(name)
            notify(path, message)

    for name, kind in zip(layout.names, layout.kinds, strict=True):
        if kind is Kind.CLOCK:
            contents.units[name] = "s"
            contents.clocks.append(name)
            columns[name] = np.unwrap(columns[name], period=HALF_DAY)
        elif name in columns and len(lines) > 2 and np.isnan(columns[name][1:]).all():
            if not np.isnan(columns.pop(name)[0]):
                told.add(name)  # a scalar
            elif not re.fullmatch(r"(?i)comments?|notes?", name):
                tell(name, f"column {name!r} is empty from {contents.row(0)} on, and is left out")
    skips = np.flatnonzero(np.diff(lines) > np.diff(lines).min(initial=2))
    if len(layout.names) == 1 and len(skips):
        tell(names[0], f"row {lines[skips[0]] + 1} has no value; passed over {len(skips)} such rows as blank")
    return contents


def _count_lines(path: Path) -> int:
    with open_text(path, errors="replace") as file:
        return sum(block.count("\n") for block in iter(partial(file.read, BLOCK), ""))


def _stand_upright(block: str) -> str:
    """A signal that was saved as one long row, as a column."""
    above, _, last = block.rstrip(BLANK).rpartition("\n")
    separator = next((mark for mark in ";\t ," if last.count(mark) > 256), None)
    if separator is None or len(above) > len(last) / 4:
        return block
    cells = last.replace(", ", " ").split(None if separator == " " else separator)
    return above + "\n" * bool(above) + "\n".join(cell or '""' for cell in cells)
