"""A trained method, and what it says about a recording."""

from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike

import jax
import numpy as np
from flax import nnx

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import Windows, conform
from jaxbearing.errors import DataError
from jaxbearing.method import Features, Method
from jaxbearing.models.output import Output
from jaxbearing.training import storage
from jaxbearing.training.features import HostFeatures, batches, call_padded, extract
from jaxbearing.training.targets import TARGETS


@dataclass(frozen=True)
class Prediction:
    """The mean over a recording's windows, and each window's own answer.

    Attributes:
        label: The likeliest class; for a `faults` target, those found joined by `+`, or `healthy`.
        times: Where each window starts, in seconds.
        window_probabilities: [window, class], in the order of `probabilities`.
    """

    label: str
    probabilities: dict[str, float]
    times: np.ndarray
    window_probabilities: np.ndarray


@partial(jax.jit, static_argnums=0)
def _forward(graph: nnx.GraphDef, weights: nnx.State, features: Features) -> Output:
    network = nnx.merge(graph, weights, copy=True)
    network.eval()
    return network(features)


def _join(outputs: list[Output]) -> Output:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)


@dataclass(frozen=True, eq=False)
class Model(storage.TrainedOn):
    """Made by `jb.fit`, `jb.evaluate` or `jb.load_model`."""

    method: Method
    network: nnx.Module

    def predict(self, recording: Recording) -> Prediction:
        """Channels are matched by name, and another sample rate is resampled to the model's."""
        method, target = self.method, TARGETS[self.method.target]
        recording = conform(recording, self.channels, self.sample_rate, method.window)
        if all(samples.min() == samples.max() for samples in recording.channels.values()):
            raise DataError(f"{recording.name} is silent (every sample is the same): check the sensor")
        windows = Windows.cut([recording], method.window, method.hop)
        each = target.probabilities(self.score(windows).logits)
        mean = each.mean(axis=0, dtype=np.float64)
        found = [
            name
            for name, yes in zip(self.classes, target.decide(mean[None], even=0.5)[0], strict=True)
            if yes
        ]
        probabilities = dict(zip(self.classes, mean.tolist(), strict=True))
        return Prediction(
            "+".join(found) or "healthy", probabilities, windows.starts / self.sample_rate, each
        )

    def save(self, folder: str | PathLike) -> None:
        """Write to a new or empty folder, all or nothing."""
        storage.save(folder, self.method, self, self.network)

    def features(self, windows: Windows) -> HostFeatures:
        return self.scaling.standardise(extract(self.method, windows, self.scaling.channel_rms))

    def forward(self, features: HostFeatures) -> Output:
        count = len(next(iter(features.values())))
        run = partial(_forward, *self._split)
        return _join([call_padded(run, {n: v[rows] for n, v in features.items()}) for rows in batches(count)])

    def score(self, windows: Windows) -> Output:
        """One row per window, holding the features of only a batch at a time."""
        return _join([self.forward(self.features(windows[rows])) for rows in batches(len(windows))])

    @cached_property
    def _split(self) -> tuple[nnx.GraphDef, nnx.State]:
        return nnx.split(self.network)
