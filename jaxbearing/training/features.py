"""From windows to a network's input. Training and prediction both come through here."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.method import Context, Features, Method
from jaxbearing.training.batching import BATCH, batches, call_padded, compiler_options, map_batches
from jaxbearing.training.leaves import on_host

HostFeatures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scaling:
    """Statistics of the training side: each channel's RMS, and each feature's along its last axis."""

    channel_rms: list[float]
    means: dict[str, list[float]]
    deviations: dict[str, list[float]]

    def standardise(self, features: HostFeatures) -> HostFeatures:
        """In place."""
        for name, values in features.items():
            # Spread over a whole row first, since NumPy is slow on a short last axis.
            values -= np.full(values.shape[1:] or 1, self.means[name], np.float32)
            values /= np.full(values.shape[1:] or 1, self.deviations[name], np.float32)
        return features

    def is_near(self, other: "Scaling") -> bool:
        """Within a hundredth of each deviation, which rounding never reaches."""
        return self.means.keys() == other.means.keys() and all(
            len(theirs[name]) == len(deviations)
            and (np.abs(np.subtract(ours[name], theirs[name])) <= np.multiply(0.01, deviations)).all()
            for name, deviations in self.deviations.items()
            for ours, theirs in ((self.means, other.means), (self.deviations, other.deviations))
        )


@lru_cache(maxsize=64)
def _programs(method: Method) -> tuple[Any, Any]:
    def features(inputs: tuple[Array, Context]) -> Features:
        return method.features(*inputs)

    def augment(seeds: Array, samples: Array) -> Array:
        return method.augment(samples, jax.random.wrap_key_data(seeds, impl="threefry2x32"))

    options = compiler_options(method)
    return jax.jit(features, compiler_options=options), jax.jit(augment, compiler_options=options)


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


def feature_batches(
    method: Method,
    windows: Windows,
    channel_rms: list[float],
    draws: int = 1,
    seed: tuple[int, ...] = (),
    size: int | None = None,
) -> Iterator[HostFeatures]:
    """The features of up to `BATCH` windows as recorded, and then in each further, augmented draw."""
    recorded, context = scaled_samples(windows, channel_rms), context_of(method, windows)
    features_of, augment = _programs(method)
    for draw in range(draws):
        samples = recorded
        if draw:
            key = np.random.SeedSequence((*seed, draw)).generate_state(2)
            samples = call_padded(partial(augment, key), recorded)
        features = call_padded(features_of, (samples, context), size)
        for name, values in features.items():
            if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
                culprit = windows.sources[finite.argmin()]
                raise DataError(
                    f"{culprit.name}: the feature {name!r} is not finite; check the signal's unit"
                )
        yield features


def extract(method: Method, windows: Windows, channel_rms: list[float]) -> HostFeatures:
    """Features before standardising, a row for each window."""
    parts = map_batches(
        method, lambda rows: next(feature_batches(method, windows[rows], channel_rms)), batches(len(windows))
    )
    return jax.tree.map(lambda *values: np.concatenate(values, dtype=np.float32), *parts)


def _blank(method: Method, windows: Windows) -> tuple[np.ndarray, Context]:
    samples = np.zeros((BATCH, len(windows.recordings[0].channels), windows.size), np.float32)
    return samples, context_of(method, windows[np.zeros(BATCH, int)])


def shapes_of(method: Method, windows: Windows) -> dict[str, tuple[int, ...]]:
    return {name: x.shape[1:] for name, x in _programs(method)[0].eval_shape(_blank(method, windows)).items()}


def digest_programs(method: Method, *programs: jax.stages.Lowered) -> str:
    text = "".join(program.as_text() for program in programs)
    # A callback is Python code, of which the program shows only an address.
    digest = hashlib.sha256((repr(method) if "callback" in text else text).encode())
    # Newer JAX keeps large constants out of the text, and has no public way to them.
    for program in programs:
        for constant in program._lowering.const_args:
            digest.update(on_host(constant).tobytes())
    return digest.hexdigest()


def program_of(method: Method, windows: Windows) -> str:
    """A digest of what `features` and `augment` compute, whatever the method's other settings."""
    inputs, (features, augment) = _blank(method, windows), _programs(method)
    noise = [augment.lower(np.zeros(2, np.uint32), inputs[0])] if method.recipe.draws > 1 else []
    return digest_programs(method, features.lower(inputs), *noise)
