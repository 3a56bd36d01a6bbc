"""A trained method, and what it says about a recording."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from os import PathLike
from typing import Any, Self

import jax
import numpy as np
from flax import nnx

from jaxbearing.backend import THREADS, runs_on_cpu_now
from jaxbearing.data.recording import Recording
from jaxbearing.data.stretches import is_silent, stretches
from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.method import Features, Method
from jaxbearing.models.output import Output
from jaxbearing.training import export, storage
from jaxbearing.training.batching import BATCH, batches, call_padded, compiler_options, map_batches
from jaxbearing.training.familiarity import Familiarity
from jaxbearing.training.features import HostFeatures, context_of, extract, feature_batches, scaled_samples
from jaxbearing.training.prediction import Prediction, conclude
from jaxbearing.training.targets import TARGETS

CPU_BATCH = 8  # As quick for each window as more, and a short recording is padded less.


@lru_cache(maxsize=16)
def _forward(graph: nnx.GraphDef, layout: Any, options: tuple) -> Callable[[list, Features], Output]:
    """On flat weights, since hashing a network's structure at every call takes longer than one window."""

    def run(weights: list, features: Features) -> Output:
        network = nnx.merge(graph, jax.tree.unflatten(layout, weights), copy=True)
        network.eval()
        return network(features)

    return jax.jit(run, compiler_options=dict(options))


def _join(outputs: list[Output]) -> Output:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)


@dataclass(frozen=True, eq=False)
class Model(storage.TrainedOn):
    """Made by `jb.fit`, `jb.evaluate` or `jb.load_model`."""

    method: Method
    network: nnx.Module

    def predict(self, recording: Recording, *, refuse_silence: bool = True) -> Prediction:
        """Channels are matched by name, and another sample rate is resampled to the model's.

        Args:
            refuse_silence: If not, a recording whose samples are all the same is `unfamiliar`.
        """
        method, rate = self.method, self.sample_rate
        parts = stretches(recording, self.channels, rate, method.window, method.hop, sharp=self.sharp_filter)
        first = next(parts)  # a recording that does not fit is refused for that, silent or not
        if (refuse_silence or not self.familiarity) and is_silent(recording, self.channels):
            raise DataError(f"{recording.name} is silent (every sample is the same): check the sensor")
        size = 1 if len(first) == 1 else CPU_BATCH if runs_on_cpu_now() else BATCH
        share = size if len(first) < THREADS * BATCH else BATCH  # so that a short recording uses every core
        shares = (windows[rows] for windows in chain([first], parts) for rows in batches(len(windows), share))
        answers = map_batches(method, partial(self._answer, size=size), shares)
        logits, doubts = map(np.concatenate, zip(*answers, strict=True))
        target, times = TARGETS[method.target], np.arange(len(doubts)) * method.hop / rate
        return conclude(
            target,
            self.classes,
            self.channels,
            target.probabilities(logits),
            doubts,
            times,
            method.window / rate,
        )

    def _answer(self, windows: Windows, *, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The logits, which are zero for an unfamiliar window, and each window's `Familiarity.doubts`."""
        if self.method.needs_physics:
            context_of(self.method, windows)  # a missing speed is refused even where no window is familiar
        doubts = np.zeros(len(windows), int)
        if self.familiarity:
            samples = scaled_samples(windows, self.scaling.channel_rms)
            doubts = self.familiarity.doubts(samples, transfers=self.method.transfers)
        logits = np.zeros((len(windows), len(self.classes)), np.float32)
        familiar = np.flatnonzero(doubts <= 0)
        for rows in (familiar[part] for part in batches(len(familiar), size)):
            (raw,) = feature_batches(self.method, windows[rows], self.scaling.channel_rms, size=size)
            features = self.scaling.standardise({name: x.astype(np.float32) for name, x in raw.items()})
            logits[rows] = call_padded(self._run, features, size).logits
        return logits, doubts

    def acquainted_with(self, windows: Windows) -> Self:
        """The model, able to tell a signal that is unlike these, its training windows."""
        spares = self.method.spares_a_sensor
        familiarity = Familiarity.of(windows, self.scaling.channel_rms, spares_a_sensor=spares)
        return replace(self, familiarity=familiarity)

    def export(self, file: str | PathLike) -> dict[str, Any]:
        """Write a new `jax.export` file, and return what it says of itself: classes, channels and so on."""
        return export.export(file, self.method, self, self.network)

    def save(self, folder: str | PathLike) -> None:
        """Write to a new or empty folder, all or nothing."""
        storage.save(folder, self.method, self, self.network)

    def features(self, windows: Windows) -> HostFeatures:
        return self.scaling.standardise(extract(self.method, windows, self.scaling.channel_rms))

    def forward(self, features: HostFeatures) -> Output:
        count = len(next(iter(features.values())))
        parts = ({name: values[rows] for name, values in features.items()} for rows in batches(count))
        return _join(map_batches(self.method, partial(call_padded, self._run), parts))

    def score(self, windows: Windows) -> Output:
        """One row per window, holding the features of only a batch at a time."""
        parts = (windows[rows] for rows in batches(len(windows)))
        return _join(map_batches(self.method, lambda part: self.forward(self.features(part)), parts))

    @cached_property
    def _run(self) -> Callable[[Features], Output]:
        graph, state = nnx.split(self.network)
        weights, layout = jax.tree.flatten(state)
        return partial(_forward(graph, layout, tuple(compiler_options(self.method).items())), weights)
