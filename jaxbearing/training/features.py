"""From windows to a network's input. Training and prediction both come through here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.method import Context, Features, Method

BATCH = 32
AUGMENT_UP_TO = 30_000  # cached windows: plentiful data needs fewer draws, and has no room for them
HostFeatures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scaling:
    """Statistics of the training side: each channel's RMS, and each feature's along its last axis."""

    channel_rms: list[float]
    means: dict[str, list[float]]
    deviations: dict[str, list[float]]

    def standardise(self, features: HostFeatures) -> HostFeatures:
        """In place, since the training side's features are the largest thing in memory."""
        for name, values in features.items():
            values -= np.asarray(self.means[name], np.float32)
            values /= np.asarray(self.deviations[name], np.float32)
        return features


def batches(count: int) -> Iterator[slice]:
    return (slice(first, min(first + BATCH, count)) for first in range(0, count, BATCH))


def call_padded(function: Callable, batch: Any) -> Any:
    """Call on a batch of 1 or `BATCH` rows, so that no length compiles anew, and drop the filler again."""
    count = len(jax.tree.leaves(batch)[0])
    rows = np.minimum(np.arange(1 if count == 1 else BATCH), count - 1)
    result = function(jax.tree.map(lambda leaf: leaf[rows], batch))
    return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], result)


def context_of(method: Method, windows: Windows) -> Context:
    rows = []
    for recording in windows.sources:
        if method.needs_physics and (recording.rpm is None or recording.geometry is None):
            raise DataError(f"{recording.name}: {method.name} needs the rpm and the bearing's geometry")
        orders = recording.geometry.orders if recording.geometry else (np.nan,) * 4
        rows.append((recording.sample_rate, recording.rpm or np.nan, *orders))
    table: Any = np.array(rows, np.float32)
    return Context(table[:, 0], table[:, 1], table[:, 2:])


def scaled_samples(windows: Windows, channel_rms: list[float]) -> np.ndarray:
    return (windows.samples() / np.array(channel_rms)[:, None]).astype(np.float32)


@partial(jax.jit, static_argnums=0)
def _features(method: Method, inputs: tuple[Array, Context]) -> Features:
    return method.features(*inputs)


@partial(jax.jit, static_argnums=0)
def _augment(method: Method, seeds: Array, samples: Array) -> Array:
    return method.augment(samples, jax.random.wrap_key_data(seeds, impl="threefry2x32"))


def extract(
    method: Method, windows: Windows, channel_rms: list[float], *, draws: int = 1, seed: int = 0
) -> HostFeatures:
    """Features before standardising: all the windows as recorded, then all again for each further draw."""
    rng = np.random.default_rng(seed)
    features: HostFeatures = {}
    for rows in batches(len(windows)):
        recorded, context = scaled_samples(windows[rows], channel_rms), context_of(method, windows[rows])
        for draw in range(draws):
            seeds = rng.integers(2**32, size=2, dtype=np.uint32)
            samples = call_padded(partial(_augment, method, seeds), recorded) if draw else recorded
            for name, values in call_padded(partial(_features, method), (samples, context)).items():
                if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
                    culprit = windows[rows].sources[finite.argmin()]
                    raise DataError(
                        f"{culprit.name}: the feature {name!r} is not finite; check the signal's unit"
                    )
                if name not in features:
                    features[name] = np.empty((draws, len(windows), *values.shape[1:]), np.float32)
                features[name][draw, rows] = values
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in features.items()}


def extract_and_scale(method: Method, windows: Windows, seed: int) -> tuple[HostFeatures, Scaling]:
    """The training side's standardised features, and the statistics that every other window must use."""
    energy = sum(np.square(windows[rows].samples()).sum(axis=(0, 2)) for rows in batches(len(windows)))
    channel_rms = _nonzero(np.sqrt(energy / (len(windows) * windows.size)))
    draws = min(method.recipe.draws, max(1, AUGMENT_UP_TO // len(windows)))
    features = extract(method, windows, channel_rms, draws=draws, seed=seed)

    means, deviations = {}, {}
    for name, values in features.items():
        columns = values.reshape(len(values), -1, values.shape[-1] if values.ndim > 1 else 1)
        mean = columns.mean(axis=(0, 1), dtype=np.float64)
        squares = sum(np.square(columns[rows] - mean).sum(axis=(0, 1)) for rows in batches(len(columns)))
        means[name] = mean.tolist()
        deviations[name] = _nonzero(np.sqrt(squares / (columns.shape[0] * columns.shape[1])), floor=1e-6)
    scaling = Scaling(channel_rms, means, deviations)
    return scaling.standardise(features), scaling


def _nonzero(scales: np.ndarray, floor: float = 0.0) -> list[float]:
    """A scale of 1 for what is constant, so that its rounding noise is not blown up into a feature."""
    return np.where(scales > floor, scales, 1.0).tolist()
