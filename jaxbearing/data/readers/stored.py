"""A channel whose samples stay in their file until they are asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

EXCERPT = 2**16  # the fewest samples read at once: enough to tell a time column from a signal


@dataclass(frozen=True, eq=False)
class StoredChannel:
    name: str
    length: int
    read: Callable[[range], Mapping[str, np.ndarray]]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, step = rows.indices(self.length)
        first = min(start, self.length - EXCERPT)
        samples = self.read(range(first, max(stop, first + EXCERPT)))[self.name]
        return samples[start - first : stop - first : step]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy)
