"""The features of many windows and of their augmented copies, computed once and shared out among devices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, zip_longest
from typing import Self

import jax
import numpy as np

from jaxbearing import backend, worker
from jaxbearing.data.windows import Windows
from jaxbearing.inference import batching
from jaxbearing.inference.batching import BLOCK, batches, download, map_batches, padded
from jaxbearing.inference.forward import (
    Scaling,
    classify,
    require_finite,
    window_features,
)
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Features, Method
from jaxbearing.methods.targets import Target, truth_of
from jaxbearing.models.output import Output
from jaxbearing.training import parallel
from jaxbearing.training.moments import Moments, moments_of
from jaxbearing.training.parallel import Devices
from jaxbearing.training.stores import Store, allocate

AUGMENT_UP_TO = 30_000  # Rows in all. Plentiful data gets fewer augmented copies, but at least one.
RMS_WINDOWS = 8192
READ_ROWS = 512  # at a time, for statistics
DEVIATION_FLOOR = 1e-6


@dataclass(frozen=True, eq=False)
class Shard:
    """One device's part of a table: the windows in `span`, batch by batch, and each batch copy by copy."""

    device: jax.Device
    span: range
    batch: int
    copies: int
    stores: dict[str, Store]

    def rows(self, windows: np.ndarray | int, copies: np.ndarray | int) -> np.ndarray:
        batch, place = np.divmod(windows - self.span.start, self.batch)
        return (batch * self.copies + copies) * self.batch + place


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Features before standardising. Copy 0 of a window is as recorded, and the others are augmented.

    Attributes:
        devices: Those of all processes.
        shards: One for each of this process's devices.
        indices: Each window's number among the windows that the shards were computed for.
    """

    windows: Windows
    channel_rms: list[float]
    shapes: dict[str, tuple[int, ...]]
    devices: Devices
    shards: list[Shard]
    indices: np.ndarray

    @classmethod
    def for_training(
        cls,
        method: Method,
        windows: Windows,
        seed: int,
        devices: Devices,
        channel_rms: list[float] | None = None,
    ) -> Self:
        """Each device computes and holds the windows that its part of every batch is drawn from."""
        spans = []
        for device in parallel.local(devices):
            share = parallel.share(len(windows), devices.index(device), len(devices))
            # Whole blocks, so that a window's copies are the same whichever device makes them.
            # With fewer windows than slots in a batch, a device also feeds the window after its share.
            stop = min(math.ceil((share.stop + 1) / BLOCK) * BLOCK, len(windows))
            spans.append(range(share.start // BLOCK * BLOCK, stop))
        copies = copies_of(method, windows)
        return cls._compute(
            method, windows, channel_rms or _channel_rms(windows), devices, spans, copies, seed
        )

    @classmethod
    def for_validation(cls, method: Method, windows: Windows, channel_rms: list[float]) -> Self:
        device = worker.own_device()
        return cls._compute(method, windows, channel_rms, (device,), [range(len(windows))], copies=1, seed=0)

    @classmethod
    def for_any_split(cls, method: Method, windows: Windows, seed: int, devices: Devices) -> Self:
        """A table of which `table[indices]` can be trained on, for any indices. Every device holds it all.

        No window may inform another's features, so the samples stay in the recordings' own unit, and the
        models do likewise. This suits features that do not depend on the signal's level.
        """
        unit = [1.0] * len(windows.recordings[0].channels)
        spans = [range(len(windows))] * len(parallel.local(devices))
        return cls._compute(method, windows, unit, devices, spans, copies_of(method, windows), seed)

    @classmethod
    def _compute(
        cls,
        method: Method,
        windows: Windows,
        channel_rms: list[float],
        devices: Devices,
        spans: Sequence[range],
        copies: int,
        seed: int,
    ) -> Self:
        size = batching.batch_size(windows)
        shapes = shapes_of(method, windows) if len(windows) else {}
        shards = [
            Shard(
                device,
                span,
                size,
                copies,
                allocate(shapes, math.ceil(len(span) / size) * size * copies, device),
            )
            for device, span in zip(parallel.local(devices), spans, strict=True)
        ]

        def fill(shard: Shard, first: int) -> None:
            part = windows[first : min(first + size, shard.span.stop)]
            samples, context = jax.device_put(batching.host_batch(method, part, size), shard.device)
            unit = jax.device_put(np.array(channel_rms, np.float32), shard.device)
            for copy in range(copies):
                seeds = block_seeds(seed, first, size, copy) if copy else None
                features = window_features(method, unit, samples, context, seeds)
                if batching.runs_in_threads(method):
                    jax.block_until_ready(features)  # Each thread keeps one program running, and no more.
                for name, store in shard.stores.items():
                    store.write(int(shard.rows(first, copy)), features[name])

        # The devices take turns, so that all of them are busy.
        each = ([partial(fill, shard, first) for first in shard.span[::size]] for shard in shards)
        map_batches(method, lambda job: job(), filter(None, chain.from_iterable(zip_longest(*each))))
        return cls(windows, channel_rms, shapes, devices, shards, np.arange(len(windows)))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        """The table of those windows. No feature is copied."""
        return replace(self, windows=self.windows[index], indices=self.indices[index])

    @property
    def copies(self) -> int:
        return self.shards[0].copies

    def share_of(self, shard: Shard) -> np.ndarray:
        """The windows that this shard answers for. Each window has one such shard."""
        return np.asarray(parallel.share(len(self), self.devices.index(shard.device), len(self.devices)))

    def truth(self, target: Target, classes: Sequence[str]) -> np.ndarray:
        return truth_of(target, self.windows.recordings, classes)[self.windows.owners]

    def read(self, shard: Shard, windows: np.ndarray, copies: np.ndarray | int = 0) -> Features:
        """Those copies of those windows, on the shard's device."""
        rows = shard.rows(self.indices[windows], copies)
        return {name: store.read(rows) for name, store in shard.stores.items()}

    def on_host(self, copy: int = 0) -> dict[str, np.ndarray]:
        """One copy of this process's windows, checked to be finite."""
        return batching.concatenate(
            self._checked(shard, self.share_of(shard)[rows], copy)
            for shard in self.shards
            for rows in batches(len(self.share_of(shard)), READ_ROWS)
        )

    def _checked(self, shard: Shard, windows: np.ndarray, copy: int) -> dict[str, np.ndarray]:
        features = download(self.read(shard, padded(windows, READ_ROWS), copy), len(windows))
        require_finite(features, self.windows[windows])
        return features

    def outputs(self, model: Model) -> Output:
        """The model's output for each window as recorded. The first shard must hold them all."""
        shard = self.shards[0]

        def one_batch(rows: slice) -> Output:
            features = self.read(shard, padded(np.arange(rows.start, rows.stop), shard.batch))
            return download(classify(model.method, *model.on_device, features), rows.stop - rows.start)

        output = batching.concatenate(map_batches(model.method, one_batch, batches(len(self), shard.batch)))
        model.explain_missing_logits(output.logits, self.windows)
        return output

    def scaling(self) -> Scaling:
        """The statistics of these windows alone, in all their copies. The host waits once, at the end."""
        parts = []
        for shard in self.shards:
            windows, copies = (grid.ravel() for grid in np.meshgrid(self.share_of(shard), range(self.copies)))
            for rows in batches(len(windows), READ_ROWS):
                features = self.read(shard, padded(windows[rows], READ_ROWS), padded(copies[rows], READ_ROWS))
                parts.append(moments_of(features, rows.stop - rows.start))
        parts = jax.device_get(parts)

        means, deviations = {}, {}
        for name in self.shapes:
            own = reduce(Moments.merge, (part[name] for part in parts))
            if not np.isfinite(own.mean).all():
                self._name_the_culprit()
            total = reduce(Moments.merge, parallel.from_each_process(own))
            means[name] = total.mean.tolist()
            deviations[name] = _nonzero(np.sqrt(total.squares / total.size), DEVIATION_FLOOR)
        return Scaling(self.channel_rms, means, deviations)

    def _name_the_culprit(self) -> None:
        for shard in self.shards:
            share = self.share_of(shard)
            for rows in batches(len(share), READ_ROWS):
                for copy in range(self.copies):
                    self._checked(shard, share[rows], copy)


def tables_for(
    method: Method,
    windows: Windows,
    validation: Windows,
    seed: int,
    devices: Devices,
    channel_rms: list[float] | None = None,
) -> tuple[FeatureTable, FeatureTable]:
    training = FeatureTable.for_training(method, windows, seed, devices, channel_rms)
    return training, FeatureTable.for_validation(method, validation, training.channel_rms)


def shapes_of(method: Method, windows: Windows) -> dict[str, tuple[int, ...]]:
    """The shape of each feature, without the batch axis."""
    size, channels = batching.batch_size(windows), len(windows.recordings[0].channels)
    samples = jax.ShapeDtypeStruct((size, channels, windows.size), np.float32)
    context = batching.context_of(method, windows[np.zeros(size, int)])
    unit = np.ones(channels, np.float32)
    with backend.own_forms():
        features = jax.eval_shape(partial(window_features, method), unit, samples, context)
    return {name: values.shape[1:] for name, values in features.items()}


def bytes_of(method: Method, windows: Windows) -> int:
    """The size of the table for training on these windows."""
    row_bytes = 4 * sum(map(math.prod, shapes_of(method, windows).values()))
    return len(windows) * copies_of(method, windows) * row_bytes


def copies_of(method: Method, windows: Windows) -> int:
    return min(method.recipe.draws, max(2, AUGMENT_UP_TO // len(windows)))


def block_seeds(seed: int, first: int, size: int, copy: int) -> np.ndarray:
    """`[block, 2]`, for one augmented copy of a batch. A resumed run depends on these staying the same."""
    starts = range(first, first + size, BLOCK)
    return np.stack([np.random.SeedSequence((seed, start, copy)).generate_state(2) for start in starts])


def _channel_rms(windows: Windows) -> list[float]:
    """It only sets the unit, so of plentiful data evenly spaced runs will do, and few recordings are read."""
    spacing = math.ceil(len(windows) / RMS_WINDOWS)
    sample = windows[np.arange(len(windows)) // BLOCK % spacing == 0]
    own = sample[np.asarray(parallel.share(len(sample), jax.process_index(), jax.process_count()))]
    energy = sum(np.square(own[rows].samples()).sum(axis=(0, 2)) for rows in batches(len(own)))
    return _nonzero(np.sqrt(sum(parallel.from_each_process(energy)) / (len(sample) * windows.size)))


def _nonzero(scales: np.ndarray, floor: float = 0.0) -> list[float]:
    """A scale of 1 for what is constant, so that its rounding noise is not blown up into a feature."""
    return np.where(scales > floor, scales, 1.0).tolist()
