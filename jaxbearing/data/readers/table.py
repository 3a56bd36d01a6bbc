"""From lines to columns of numbers. Arrow parses a regular block, and Python one with anything odd."""

import csv
import io
import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxbearing.data.readers.layout import (
    BLANK,
    CLOCK,
    MISSING,
    Kind,
    Layout,
    is_comment,
    is_row,
    kind_of,
    split,
)
from jaxbearing.errors import DataError

Series = list[np.ndarray]  # each row's line, and then the numeric columns


class Table:
    """Parses a file's blocks in turn. An empty cell is NaN."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.columns = layout.numeric
        self.next_line = layout.start + 1
        self.footer: tuple[int, str] | None = None

    def parse(self, block: str) -> Series:
        numbers = np.arange(block.count("\n") + 1, dtype=np.uint32) + self.next_line
        self.next_line += len(numbers)
        values = self._parse_regular(block, len(numbers))
        if values is None:
            lines = block.split("\n")
            kept = [at for at, line in enumerate(lines) if line.strip(BLANK) and not is_comment(line)]
            lines, numbers = [lines[at] for at in kept], numbers[kept]
            values = self._parse_regular("\n".join(lines), len(lines))
            if values is None:
                values, numbers = self._parse_any(lines, numbers.tolist())
        return [numbers, *values]

    def _parse_regular(self, block: str, count: int) -> list[np.ndarray] | None:
        """The columns of `count` lines that all are sound rows, or else None."""
        separator, kinds = self.layout.separator, self.layout.kinds
        if separator == " " and ("  " in block or "\t" in block or block[:1] == " " or "\n " in block):
            block = "\n".join(map(" ".join, map(str.split, block.split("\n"))))
        first = block[: 2**20].partition("\n")[0]
        width = len(next(csv.reader([first], delimiter=separator), []))
        if self.footer or not width:
            return None
        names = [str(at) for at in range(width)]
        types = {str(at): pa.string() for at, kind in enumerate(kinds) if kind in (Kind.TEXT, Kind.CLOCK)}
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
                for at in self.columns
            ]
        except pa.ArrowInvalid:
            return None
        sound = (
            np.isfinite(part).all() or (at >= width or table.column(at).null_count == count)
            for at, part in zip(self.columns, values, strict=True)
        )
        return values if all(sound) and not np.isnan([part[0] for part in values]).all() else None

    def _parse_any(self, lines: list[str], numbers: list[int]) -> tuple[list[np.ndarray], np.ndarray]:
        """The columns and the numbers of the lines that are rows."""
        layout, rows, kept = self.layout, [], []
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
                    "correct it, or if a second table starts there, save each in its own file"
                )
            if any(kind_of(cell) is Kind.NUMBER for cell in cells[len(layout.kinds) :]):
                raise DataError(
                    f"row {number} has {len(cells)} cells and the others {len(layout.kinds)}; correct it"
                )
            cells += [""] * (len(layout.kinds) - len(cells))
            rows.append([self._value(cells[at], at, number) for at in self.columns])
            kept.append(number)
        return list(np.array(rows).reshape(len(rows), len(self.columns)).T), np.array(kept, np.uint32)

    def _value(self, cell: str, at: int, number: int) -> float:
        due, found = self.layout.kinds[at], kind_of(cell)
        if found is Kind.NUMBER and due is not Kind.CLOCK:
            return float(cell.replace(",", "."))
        if found is due is Kind.CLOCK and (clock := re.match(CLOCK, cell)):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        if found is Kind.EMPTY or due is Kind.EMPTY:
            return math.nan
        trouble = "a missing value" if MISSING.fullmatch(cell) else "not a plain number"
        raise DataError(
            f"row {number}, column {self.layout.names[at]!r}: {cell[:40]!r} is {trouble}; "
            "correct it, or keep one unbroken stretch"
        )


def _to_numpy(cells: Any, kind: Kind) -> np.ndarray:
    if kind is Kind.CLOCK:
        import pyarrow.compute as compute  # slow to import, and rarely needed

        parts = compute.extract_regex(compute.utf8_trim_whitespace(cells), CLOCK).flatten()
        hours, minutes, seconds = (
            _to_numpy(compute.utf8_lpad(part, 1, "0").cast(pa.float64()), Kind.NUMBER) for part in parts
        )
        return hours * 3600 + minutes * 60 + seconds
    # Arrow's own `to_numpy` would import pandas.
    return np.full(len(cells), np.nan) if cells.null_count else np.from_dlpack(cells).copy()
