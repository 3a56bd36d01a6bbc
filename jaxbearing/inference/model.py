"""A trained method, and what it says about a recording."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from os import PathLike
from typing import Any, Self

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.data.recording import Recording
from jaxbearing.data.stretches import is_silent, stretches
from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.inference import export, storage
from jaxbearing.inference.batching import batch_size, concatenate, map_windows, on_first_device
from jaxbearing.inference.forward import Network, ScalingArrays, for_inference, forward, host_features
from jaxbearing.inference.novelty import Familiarity, reason_texts, screen
from jaxbearing.inference.prediction import Prediction, conclude
from jaxbearing.methods.base import Context, Method
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output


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
        size = 1 if len(first) == 1 else min(backend.batching().predict_windows, batch_size(first))
        logits, reasons, own = concatenate(self._screened(windows, size) for windows in chain([first], parts))
        target, times = TARGETS[method.target], np.arange(len(reasons)) * method.hop / rate
        probabilities, seconds = target.probabilities(logits), method.window / rate
        texts = reason_texts(own)
        return conclude(target, self.classes, self.channels, probabilities, reasons, texts, times, seconds)

    def score(self, windows: Windows) -> Output:
        """The network's output, with a row for each window."""
        output = map_windows(self.method, partial(forward, self.method, *self.on_device), windows)
        self.explain_missing_logits(output.logits, windows)
        return output

    def fit_novelty(self, windows: Windows) -> Self:
        """The model, able to tell a signal that is unlike these, its training windows."""
        return replace(self, familiarity=Familiarity.of(self.method, windows, self.scaling.channel_rms))

    def export(self, file: str | PathLike) -> dict[str, Any]:
        """Write a new `jax.export` file, and return what it says of itself: classes, channels and so on."""
        return export.export(file, self.method, self, self.on_device[0])

    def save(self, folder: str | PathLike) -> None:
        """Write to a new or empty folder, all or nothing."""
        storage.save(folder, self.method, self, self.network)

    @property
    def parameter_count(self) -> int:
        """The number of trainable weights."""
        return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(self.network, nnx.Param)))

    @cached_property
    def on_device(self) -> tuple[Network, ScalingArrays]:
        """The network and the scaling, as `forward` takes them."""
        return for_inference(self.network), on_first_device(self.scaling.arrays())

    def explain_missing_logits(self, logits: Any, windows: Windows) -> None:
        """Raise an error that names the recording and the feature, if a feature made some logits NaN."""
        missing = np.flatnonzero(np.isnan(logits).any(axis=1))
        if len(missing):
            host_features(self.method, windows[missing[:1]], self.scaling.channel_rms)

    def _screened(self, windows: Windows, size: int) -> tuple[Any, Any, Any]:
        """The logits, the reasons why windows are unfamiliar, and the method's own `Output.unfamiliar`."""
        network, scaling = self.on_device

        def answer(samples: Array, context: Context) -> tuple:
            output = forward(self.method, network, scaling, samples, context)
            return *screen(self.method, self.familiarity, scaling, samples, output), output.unfamiliar

        logits, reasons, own = map_windows(self.method, answer, windows, size)
        self.explain_missing_logits(logits, windows)
        return logits, reasons, own
