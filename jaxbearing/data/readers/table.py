"""From lines to columns of numbers. Arrow parses a regular block, and Python one with anything odd."""

import csv
import io
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxbearing.data.readers.cells import (
    BLANK,
    CLOCK,
    CLOCK_SECONDS,
    MISSING,
    Kind,
    is_comment,
    is_row,
    kind_of,
    seconds_of_day,
    split,
)
from jaxbearing.data.readers.layout import Layout
from jaxbearing.data.readers.long_table import TextCodes
from jaxbearing.data.readers.marks import GROUPED
from jaxbearing.data.readers.stored import GrowingColumn, Spill
from jaxbearing.errors import DataError

TEXT_TYPE = pa.dictionary(pa.int32(), pa.string())


class Block(NamedTuple):
    """The numeric columns, and for each column of words its texts and each row's position among them."""

    numbers: list[np.ndarray]
    words: list[tuple[list[str], np.ndarray]]


class Table:
    """Parses a file's blocks in turn, and collects those of their lines that are among `rows`.

    Attributes:
        lines: The number of each row's line.
        numbers: The numeric columns by position. An empty cell is NaN.
        filled: How many cells of each are not empty.
        footer: The first line after the last row, if there is one.
    """

    def __init__(self, layout: Layout, rows: range, spill: Spill | None) -> None:
        self.layout, self.rows = layout, rows
        self.lines = GrowingColumn(np.uint32, spill)
        self.numbers = {at: GrowingColumn(np.float64, spill) for at in layout.numeric}
        self.filled = dict.fromkeys(layout.numeric, 0)
        self.words = {at: TextCodes(spill) for at, kind in enumerate(layout.kinds) if kind is Kind.TEXT}
        self.footer: tuple[int, str] | None = None
        self._next_line = layout.start + 1

    def parse(self, text: str) -> None:
        numbers = np.arange(text.count("\n") + 1, dtype=np.int64) + self._next_line
        self._next_line += len(numbers)
        is_wanted = (numbers >= self.rows.start) & (numbers < self.rows.stop)
        if not is_wanted.any():
            return
        block = self._parse_regular(text, len(numbers)) if is_wanted.all() else None
        if block is None:
            lines = text.split("\n")
            kept = [
                at for at in np.flatnonzero(is_wanted) if lines[at].strip(BLANK) and not is_comment(lines[at])
            ]
            lines, numbers = [lines[at] for at in kept], numbers[kept]
            block = self._parse_regular("\n".join(lines), len(lines))
            if block is None:
                block, numbers = self._parse_any(lines, numbers.tolist())
        self.lines.append(numbers)
        for at, values in zip(self.numbers, block.numbers, strict=True):
            self.numbers[at].append(values)
            self.filled[at] += len(values) - int(np.isnan(values).sum())
        for codes, (texts, positions) in zip(self.words.values(), block.words, strict=True):
            codes.append(texts, positions)

    def _may_have_thousands(self, text: str) -> bool:
        for mark in frozenset().union(*(self.layout.doubtful_marks[at] for at in self.numbers)):
            quote = '"' if mark == self.layout.separator else ""
            grouped = rf"(?<![\d.:])[1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\d.eE]){quote}"
            if (quote or mark) in text and re.search(grouped, text):
                return True
        return False

    def _parse_regular(self, block: str, count: int) -> Block | None:
        """The columns of `count` lines that all are sound rows, or else None."""
        separator, kinds = self.layout.separator, self.layout.kinds
        if separator == " " and ("  " in block or "\t" in block or block[:1] == " " or "\n " in block):
            block = "\n".join(map(" ".join, map(str.split, block.split("\n"))))
        first = block[: 2**20].partition("\n")[0]
        width = len(next(csv.reader([first], delimiter=separator), []))
        if self.footer or width <= max(self.words, default=0) or self._may_have_thousands(block):
            return None
        names = [str(at) for at in range(width)]
        types = {str(at): pa.string() for at, kind in enumerate(kinds) if kind is Kind.CLOCK}
        types |= {str(at): TEXT_TYPE for at in self.words}
        decimal_commas = separator == "," and re.search(r'"-?\d+,\d', block[:10_000])
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO((block if separator == "," else block.replace(",", ".")).encode() + b"\n"),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * len(block) + 8),
                pyarrow.csv.ParseOptions(delimiter=separator),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.float64()) | types,
                    null_values=[""],
                    decimal_point="," if decimal_commas else ".",
                ),
            ).combine_chunks()
            if len(table) != count or any(extra.null_count < count for extra in table.columns[len(kinds) :]):
                return None
            values = [
                _to_numpy(table.column(at).chunk(0), kinds[at]) if at < width else np.full(count, np.nan)
                for at in self.numbers
            ]
        except pa.ArrowInvalid:
            return None
        empty_counts = [table.column(at).null_count if at < width else count for at in self.numbers]
        is_finite = np.isfinite(values)
        if (count - is_finite.sum(axis=1)).tolist() != empty_counts or not is_finite.any(axis=0).all():
            return None
        words = (table.column(at).chunk(0) for at in self.words)
        return Block(values, [(each.dictionary.to_pylist(), np.from_dlpack(each.indices)) for each in words])

    def _parse_any(self, lines: list[str], numbers: list[int]) -> tuple[Block, np.ndarray]:
        """The columns and the numbers of the lines that are rows."""
        layout, rows, words, kept = self.layout, [], [], []
        for number, line in zip(numbers, lines, strict=True):
            cells = split(line, layout.separator)
            if not cells and len(layout.kinds) > 1:
                continue
            if any(cells) and not is_row(cells, layout.kinds):
                self.footer = self.footer or (number, line)
                continue
            if self.footer:
                raise DataError(
                    f"row {self.footer[0]} is {self.footer[1][:60]!r}, which is not a row of numbers; "
                    "correct it, or if a second table starts there, pick one with --rows"
                )
            if any(kind_of(cell) is Kind.NUMBER for cell in cells[len(layout.kinds) :]):
                raise DataError(
                    f"row {number} has {len(cells)} cells and the others {len(layout.kinds)}; correct it"
                )
            cells += [""] * (len(layout.kinds) - len(cells))
            rows.append([self._value(cells[at], at, number) for at in self.numbers])
            words.append(
                [cells[at] if layout.separator == "," else cells[at].replace(",", ".") for at in self.words]
            )
            kept.append(number)
        values = list(np.array(rows).reshape(len(rows), len(self.numbers)).T)
        texts = [([row[at] for row in words], np.arange(len(words))) for at in range(len(self.words))]
        return Block(values, texts), np.array(kept, np.int64)

    def _value(self, cell: str, at: int, number: int) -> float:
        due, found = self.layout.kinds[at], kind_of(cell)
        if (grouped := GROUPED.fullmatch(cell)) and grouped[1] in self.layout.doubtful_marks[at]:
            raise DataError(
                f"row {number}, column {self.layout.names[at]!r}: {cell!r} may have a decimal mark or a "
                "thousands separator; save the file without thousands separators"
            )
        if found is Kind.NUMBER and due is not Kind.CLOCK:
            return float(cell.replace(",", "."))
        if found is due is Kind.CLOCK and (seconds := seconds_of_day(cell)) is not None:
            return seconds
        if found is Kind.EMPTY or due is Kind.EMPTY:
            return math.nan
        trouble = "a missing value" if MISSING.fullmatch(cell) else "not a plain number"
        if re.fullmatch(r"[-+]?\d{1,3}([.,' ]\d{3})+([.,]\d+)?", cell):
            trouble = "written with thousands separators"
        raise DataError(
            f"row {number}, column {self.layout.names[at]!r}: {cell[:40]!r} is {trouble}; "
            "correct it, or pick an unbroken stretch with --rows"
        )


def times_of_day(cells: pa.Array) -> np.ndarray:
    """In seconds, of texts with decimal points. A text that is no time gives NaN."""
    import pyarrow.compute as compute  # slow to import, and rarely needed

    texts = compute.extract_regex(compute.utf8_trim_whitespace(cells), CLOCK).flatten()
    parts = (_to_numpy(compute.utf8_lpad(text, 1, "0").cast(pa.float64()), Kind.NUMBER) for text in texts)
    return np.sum([part * seconds for part, seconds in zip(parts, CLOCK_SECONDS, strict=True)], axis=0)


def _to_numpy(cells: Any, kind: Kind) -> np.ndarray:
    if kind is Kind.CLOCK:
        return times_of_day(cells)
    # Arrow's own `to_numpy` would import pandas.
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    return np.from_dlpack(cells.fill_null(math.nan) if cells.null_count else cells)
