"""The features of many windows, computed once: in memory where they fit, and otherwise on disk."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from jaxbearing.data.windows import Windows
from jaxbearing.method import Method
from jaxbearing.training import parallel
from jaxbearing.training.batching import BATCH, batches, map_batches
from jaxbearing.training.features import HostFeatures, Scaling, feature_batches, program_of, shapes_of
from jaxbearing.training.spill import DiskRows
from jaxbearing.training.targets import Target, truth_of

MEMORY_BUDGET = 2**30  # bytes of one table's features; a larger table goes to a temporary file
AUGMENT_UP_TO = 30_000  # cached windows: plentiful data needs fewer draws, but keeps an augmented one
RMS_WINDOWS = 8192
BLOCK = 512  # windows read at a time


class _Moments(NamedTuple):
    size: int
    mean: np.ndarray
    squares: np.ndarray  # about the mean

    @classmethod
    def along_last_axis(cls, values: np.ndarray) -> "_Moments":
        # Summed down the rows first, since NumPy is slow on a short last axis.
        width, rows = values.shape[-1] if values.ndim > 1 else 1, values.reshape(len(values), -1)
        size = rows.size // width
        mean = rows.sum(axis=0, dtype=np.float64).reshape(-1, width).sum(axis=0) / size
        centred = rows - np.tile(mean, rows.shape[1] // width)
        return cls(size, mean, np.einsum("ij,ij->j", centred, centred).reshape(-1, width).sum(axis=0))

    def merge(self, other: "_Moments") -> "_Moments":
        """Chan's update, which keeps the digits of a small spread about a large mean."""
        size, shift = self.size + other.size, other.mean - self.mean
        squares = self.squares + other.squares + shift**2 * (self.size * other.size / size)
        return _Moments(size, self.mean + shift * (other.size / size), squares)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Features before standardising. `table[indices]` is the table of those windows, and copies nothing.

    Attributes:
        rows: [window, draw], where each lies in the stores. Draw 0 is as recorded, the others augmented.
    """

    windows: Windows
    channel_rms: list[float]
    stores: dict[str, np.ndarray | DiskRows]
    rows: np.ndarray

    @classmethod
    def for_training(cls, method: Method, windows: Windows, seed: int) -> "FeatureTable":
        """Each process computes its own share."""
        own = parallel.own_share(len(windows))
        return cls.compute(method, windows, _channel_rms(windows), _draws(method, windows), seed, own)

    @classmethod
    def for_any_split(cls, method: Method, windows: Windows, seed: int) -> "FeatureTable":
        """For `train_on(method, table[train], table[validation], ...)`, as often as wanted.

        No window may inform another's features, so the samples stay in the recordings' own unit, and the
        models do likewise. This suits features that do not depend on the signal's level.
        """
        unit = [1.0] * len(windows.recordings[0].channels)
        return cls.compute(method, windows, unit, _draws(method, windows), seed)

    @classmethod
    def compute(
        cls,
        method: Method,
        windows: Windows,
        channel_rms: list[float],
        draws: int = 1,
        seed: int = 0,
        own: np.ndarray | None = None,
    ) -> "FeatureTable":
        # Whole batches, so that a window's augmentation is the same whichever process draws it.
        # With fewer windows than places in a batch, a process also feeds the window after its share.
        first, stop = (0, len(windows)) if own is None else (own[0] - own[0] % BATCH, own[-1] + 2)
        stop = min(stop + -stop % BATCH, len(windows))
        stores = _allocate(shapes_of(method, windows), (stop - first) * draws) if len(windows) else {}

        def fill(at: int) -> None:
            drawn = list(feature_batches(method, windows[at : at + BATCH], channel_rms, draws, (seed, at)))
            for name, store in stores.items():
                values = np.stack([features[name] for features in drawn], axis=1, dtype=np.float32)
                start = (at - first) * draws
                store[start : start + len(values) * draws] = values.reshape(-1, *values.shape[2:])

        map_batches(method, fill, range(first, stop, BATCH))
        rows = np.arange(len(windows) * draws).reshape(-1, draws) - first * draws
        return cls(windows, channel_rms, stores, rows)

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: slice | np.ndarray) -> "FeatureTable":
        return replace(self, windows=self.windows[index], rows=self.rows[index])

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: store.shape[1:] for name, store in self.stores.items()}

    def truth(self, target: Target, classes: Sequence[str]) -> np.ndarray:
        return truth_of(target, self.windows.recordings, classes)[self.windows.owners]

    def read(self, rows: np.ndarray) -> HostFeatures:
        """A copy of some of `self.rows`."""
        return {name: store[rows] for name, store in self.stores.items()}

    def recorded(self, scaling: Scaling) -> Iterator[HostFeatures]:
        """Each window's standardised features without augmentation, a block at a time."""
        return (scaling.standardise(self.read(self.rows[rows, 0])) for rows in batches(len(self), BLOCK))

    def scaling(self) -> Scaling:
        """The statistics of these windows alone, in all their draws."""
        own = self.rows[parallel.own_share(len(self))].ravel()
        means, deviations = {}, {}
        for name, store in self.stores.items():
            parts = (_Moments.along_last_axis(store[own[rows]]) for rows in batches(len(own)))
            total = reduce(_Moments.merge, parallel.from_each_process(reduce(_Moments.merge, parts)))
            means[name] = total.mean.tolist()
            deviations[name] = _nonzero(np.sqrt(total.squares / total.size), floor=1e-6)
        return Scaling(self.channel_rms, means, deviations)


class FeatureCache:
    """Pass one to successive runs, and those whose features are the same compute them once.

    It holds the last run's only.
    """

    def __init__(self) -> None:
        self._last: dict[tuple, tuple[FeatureTable, FeatureTable]] = {}

    def tables(
        self, method: Method, windows: Windows, validation: Windows, seed: int
    ) -> tuple[FeatureTable, FeatureTable]:
        draws = _draws(method, windows)
        noise = seed if draws > 1 else None
        key = (windows.fingerprint(), validation.fingerprint(), program_of(method, windows), draws, noise)
        if key not in self._last:
            self._last.clear()
            self._last[key] = tables_for(method, windows, validation, seed)
        training, watched = self._last[key]
        return replace(training, windows=windows), replace(watched, windows=validation)


def tables_for(
    method: Method, windows: Windows, validation: Windows, seed: int
) -> tuple[FeatureTable, FeatureTable]:
    training = FeatureTable.for_training(method, windows, seed)
    return training, FeatureTable.compute(method, validation, training.channel_rms)


def _channel_rms(windows: Windows) -> list[float]:
    """It only sets the unit, so of plentiful data evenly spaced runs will do, and few recordings are read."""
    spacing = math.ceil(len(windows) / RMS_WINDOWS)
    sample = windows[np.arange(len(windows)) // BATCH % spacing == 0]
    own = sample[parallel.own_share(len(sample))]
    energy = sum(np.square(own[rows].samples()).sum(axis=(0, 2)) for rows in batches(len(own)))
    return _nonzero(np.sqrt(sum(parallel.from_each_process(energy)) / (len(sample) * windows.size)))


def _draws(method: Method, windows: Windows) -> int:
    return min(method.recipe.draws, max(2, AUGMENT_UP_TO // len(windows)))


def _allocate(row_shapes: dict[str, tuple[int, ...]], count: int) -> dict[str, np.ndarray | DiskRows]:
    shapes = {name: (count, *shape) for name, shape in row_shapes.items()}
    fits = 4 * sum(map(math.prod, shapes.values())) <= MEMORY_BUDGET
    return {name: np.empty(shape, np.float32) if fits else DiskRows(shape) for name, shape in shapes.items()}


def _nonzero(scales: np.ndarray, floor: float = 0.0) -> list[float]:
    """A scale of 1 for what is constant, so that its rounding noise is not blown up into a feature."""
    return np.where(scales > floor, scales, 1.0).tolist()
