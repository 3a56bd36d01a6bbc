"""Columns whose samples stay in a file until they are asked for."""

import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

import numpy as np

from jaxbearing.errors import DataError
from jaxbearing.files import scratch_folder

EXCERPT = 2**16  # rows that are read at once, however many columns they have
BLOCK_VALUES = 2**22  # read at once from a file that interleaves its columns
PAGE_BYTES = 2**18


@dataclass(frozen=True, eq=False)
class StoredChannel:
    """`read` gives the samples from a start to a stop."""

    length: int
    read: Callable[[int, int], np.ndarray]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, step = rows.indices(self.length)
        return self.read(start, stop)[::step] if start < stop else np.empty(0, np.float32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy)


Column = np.ndarray | StoredChannel


def blocks(length: int, most: int = EXCERPT) -> Iterator[slice]:
    """Consecutive slices of about equal size that cover `length` rows."""
    bounds = np.linspace(0, length, math.ceil(length / most) + 1).round().astype(int).tolist()
    return (slice(start, stop) for start, stop in pairwise(bounds))


def derived(function: Callable[..., np.ndarray], *columns: Column) -> StoredChannel:
    """A column that is computed, row by row, from other columns."""
    return StoredChannel(len(columns[0]), lambda start, stop: function(*(x[start:stop] for x in columns)))


def part_of(column: Column, rows: slice) -> Column:
    if isinstance(column, np.ndarray):
        return column[rows]
    kept = range(len(column))[rows]
    return StoredChannel(len(kept), lambda start, stop: column[kept.start + start : kept.start + stop])


def block_rows(width: int) -> int:
    return max(EXCERPT, BLOCK_VALUES // width)


def columns_of(read_rows: Callable[[int, int], np.ndarray], length: int, width: int) -> list[Column]:
    """The columns of a matrix that is read as `[rows, width]`. They share the rows that were read last."""
    read_rows, most = lru_cache(maxsize=1)(read_rows), block_rows(width)

    def read(column: int, start: int, stop: int) -> np.ndarray:
        firsts = range(start, stop, most)
        return np.concatenate(
            [read_rows(first, min(first + most, stop))[:, column].copy() for first in firsts]
        )

    return [StoredChannel(length, partial(read, column)) for column in range(width)]


class Spill:
    """A nameless temporary file, for the numbers of a file that cannot be entered at a row."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = Lock()

    def write(self, page: bytes | bytearray) -> int:
        """Where the page now lies."""
        try:
            if self._file is None:
                self._file = TemporaryFile(dir=scratch_folder())  # noqa: SIM115
                weakref.finalize(self, self._file.raw.close)
            with self._lock:
                offset = self._file.seek(0, 2)
                self._file.write(page)
                self._file.flush()
        except OSError as error:
            raise DataError(f"needs room in {scratch_folder()} ({error.strerror}); set TMPDIR") from None
        return offset

    def read(self, offset: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            return self._file.read(PAGE_BYTES)


class GrowingColumn:
    """Collects a column piece by piece: in memory, or in pages of a `Spill`."""

    def __init__(self, dtype: Any, spill: Spill | None) -> None:
        self._dtype, self._spill = np.dtype(dtype), spill
        self._pages: list[int] = []
        self._rest = bytearray()

    def append(self, values: np.ndarray) -> None:
        self._rest += np.ascontiguousarray(values, self._dtype).data
        while self._spill and len(self._rest) >= PAGE_BYTES:
            self._pages.append(self._spill.write(self._rest[:PAGE_BYTES]))
            del self._rest[:PAGE_BYTES]

    def finish(self) -> Column:
        if not self._pages:
            return np.frombuffer(self._rest, self._dtype)
        size = len(self._pages) * PAGE_BYTES + len(self._rest)
        return StoredChannel(size // self._dtype.itemsize, self._read)

    def _read(self, start: int, stop: int) -> np.ndarray:
        assert self._spill is not None
        per_page = PAGE_BYTES // self._dtype.itemsize
        first, skipped = divmod(start, per_page)
        last = math.ceil(stop / per_page)
        pages: list[bytes | bytearray] = [self._spill.read(offset) for offset in self._pages[first:last]]
        if last > len(self._pages):
            pages.append(self._rest)
        return np.frombuffer(b"".join(pages), self._dtype)[skipped : skipped + stop - start]
