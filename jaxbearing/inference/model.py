"""A trained method, and what it says about a recording."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.data.recording import Recording
from jaxbearing.data.stretches import is_silent, stretches
from jaxbearing.data.windows import Windows
from jaxbearing.errors import ArgumentError, DataError, require
from jaxbearing.inference import export, storage
from jaxbearing.inference.batching import (
    compiled,
    concatenate,
    map_rows,
    map_windows,
    on_first_device,
    prediction_batch,
)
from jaxbearing.inference.forward import (
    Network,
    ScalingArrays,
    for_inference,
    forward,
    host_features,
    standardise,
    window_features,
)
from jaxbearing.inference.novelty import Familiarity, reason_texts, screen
from jaxbearing.inference.prediction import Prediction, conclude
from jaxbearing.methods.base import Context, Method
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output
from jaxbearing.transforms.arguments import as_signal


@dataclass(frozen=True, eq=False, repr=False)
class Model(storage.TrainedOn):
    """A trained method. `jb.fit`, `jb.evaluate` and `jb.load_model` make one.

    Attributes:
        method: Its settings.
        network: The Flax module, which takes standardised features.
    """

    method: Method
    network: nnx.Module

    def __repr__(self) -> str:
        data = f"classes={self.classes}, channels={self.channels}, sample_rate={self.sample_rate:g}"
        return f"Model({self.method.name}, {data})"

    def predict(self, recording: Recording, *, refuse_silence: bool = True) -> Prediction:
        """Label a recording. Channels are matched by name, and another sample rate is resampled.

        Args:
            refuse_silence: If not, a recording whose samples are all the same is `unfamiliar`.
        """
        require(
            isinstance(recording, Recording), "recording", recording, "a jb.Recording; logits() takes arrays"
        )
        method, rate = self.method, self.sample_rate
        parts = stretches(recording, self.channels, rate, method.window, method.hop, sharp=self.sharp_filter)
        first = next(parts)  # a recording that does not fit is refused for that, silent or not
        if (refuse_silence or not self.familiarity) and is_silent(recording, self.channels):
            raise DataError(f"{recording.name} is silent (every sample is the same): check the sensor")
        size = prediction_batch(len(first), len(self.channels) * method.window)
        logits, reasons, own = concatenate(self._screened(windows, size) for windows in chain([first], parts))
        target, times = TARGETS[method.target], np.arange(len(reasons)) * method.hop / rate
        probabilities, seconds = target.probabilities(logits), method.window / rate
        texts = reason_texts(own)
        return conclude(target, self.classes, self.channels, probabilities, reasons, texts, times, seconds)

    def logits(self, X: ArrayLike, *, rpm: ArrayLike | None = None, orders: ArrayLike | None = None) -> Array:
        """The logits of raw windows, in the order of `classes`. It works under `jit`, `vmap` and `grad`.

        Unlike `predict`, it does not check that the windows are familiar.

        Args:
            X: `[..., channel, time]`, with the model's channels, unit, sample rate and window length.
            rpm: `[...]`, for a method that needs the shaft's speed.
            orders: `[..., 4]`, likewise, as `jb.Geometry.orders` gives them.

        Returns:
            `[..., class]`.
        """
        return self._output(X, rpm, orders, "logits")

    def embed(self, X: ArrayLike, *, rpm: ArrayLike | None = None, orders: ArrayLike | None = None) -> Array:
        """What the classifier sees of raw windows, `[..., width]`. The arguments are those of `logits`."""
        return self._output(X, rpm, orders, "embedding")

    def features(
        self, X: ArrayLike, *, rpm: ArrayLike | None = None, orders: ArrayLike | None = None
    ) -> dict[str, Array]:
        """The standardised features that `network` takes. The arguments are those of `logits`."""
        scaling = self.on_device[1]
        extract = partial(window_features, self.method, scaling.channel_rms)
        return self._on_windows(lambda *batch: standardise(scaling, extract(*batch)), X, rpm, orders)

    def with_network(self, network: nnx.Module) -> Self:
        """The model with a copy of another network, such as its own after a training loop of yours.

        The network must have the same layers as the method's, so that the model can be saved and loaded.
        """
        require(isinstance(network, nnx.Module), "network", network, "a Flax NNX module")
        ours, theirs = (storage.weight_shapes(each) for each in (self.network, network))
        if other := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            raise ArgumentError(
                f"network differs from {self.method.name}'s at {other[0]}: for other layers, "
                "subclass the method and override its network()"
            )
        network = nnx.clone(network)
        network.eval()
        return replace(self, network=network)

    def score(self, windows: Windows) -> Output:
        """The network's output, with a row for each window."""
        answer = partial(forward, self.method, *self.on_device)
        output = map_windows(self.method, lambda *batch: answer(*on_first_device(batch)), windows)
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

    @property
    def on_device(self) -> tuple[Network, ScalingArrays]:
        """The network as it is now and the scaling, as `forward` takes them."""
        uploaded = vars(self).get("_uploaded")
        if uploaded is None or not uploaded.is_current():
            uploaded = vars(self)["_uploaded"] = _Uploaded(self)
        return uploaded.network, uploaded.scaling

    def explain_missing_logits(self, logits: Any, windows: Windows) -> None:
        """Raise an error that names the recording and the feature, if a feature made some logits NaN."""
        missing = np.flatnonzero(np.isnan(logits).any(axis=1))
        if len(missing):
            host_features(self.method, windows[missing[:1]], self.scaling.channel_rms)

    def _output(self, X: ArrayLike, rpm: Any, orders: Any, part: str) -> Array:
        answer = partial(_forward_at_once, self.method, *self.on_device)
        return self._on_windows(lambda *batch: getattr(answer(*batch), part), X, rpm, orders)

    def _on_windows(
        self, function: Callable[[Array, Context], Any], X: ArrayLike, rpm: Any, orders: Any
    ) -> Any:
        x, shape = as_signal(X, "X"), (len(self.channels), self.method.window)
        if x.shape[-2:] != shape or not x.size:
            raise ArgumentError(
                f"X must be [..., {shape[0]}, {shape[1]}]: windows of {', '.join(self.channels)} at "
                f"{self.sample_rate:g} Hz, got shape {list(x.shape)}"
            )
        if self.method.needs_physics and (rpm is None or orders is None):
            raise ArgumentError(f"{self.method.name} needs rpm and orders")
        leading = x.shape[:-2]

        def for_each_window(name: str, value: Any, *own: int) -> Any:
            xp: Any = jnp if backend.is_tracing() else np
            try:
                values = xp.broadcast_to(
                    xp.asarray(np.nan if value is None else value, np.float32), leading + own
                )
            except (TypeError, ValueError):
                raise ArgumentError(f"{name} must be numbers that broadcast to {[*leading, *own]}") from None
            return values.reshape(-1, *own)

        context = Context(
            for_each_window("sample_rate", self.sample_rate),
            for_each_window("rpm", rpm),
            for_each_window("orders", orders, len(FAULT_TYPES)),
        )
        result = map_rows(self.method, function, x.reshape(-1, *shape).astype(np.float32), context)
        return jax.tree.map(lambda rows: rows.reshape(*leading, *rows.shape[1:]), result)

    def _screened(self, windows: Windows, size: int) -> tuple[Any, Any, Any]:
        """The logits, the reasons why windows are unfamiliar, and the method's own `Output.unfamiliar`."""
        answer = partial(_screened_at_once, self.method, self.familiarity, *self.on_device)
        logits, reasons, own = map_windows(self.method, answer, windows, size)
        self.explain_missing_logits(logits, windows)
        return logits, reasons, own


# On a few windows, one program is much quicker than the stages in turn.
_forward_at_once = compiled(forward)


@compiled
def _screened_at_once(
    method: Method,
    familiarity: Familiarity | None,
    network: Network,
    scaling: ScalingArrays,
    samples: Array,
    context: Context,
) -> tuple:
    output = forward(method, network, scaling, samples, context)
    return *screen(method, familiarity, scaling, samples, output), output.unfamiliar


class _Uploaded:
    """A model's arrays on the device, with what is needed to notice a later change to its network.

    Splitting the network again for every call would take longer than one window does.
    """

    def __init__(self, model: Model) -> None:
        nodes = [node for _, node in nnx.iter_graph(model.network)]
        self._modules = [node for node in nodes if isinstance(node, nnx.Module)]
        self._variables = [node for node in nodes if isinstance(node, nnx.Variable)]
        self._contents = self._read()
        with jax.ensure_compile_time_eval():  # The first use may be under `jit`.
            self.network = for_inference(model.network)
            self.scaling = on_first_device(model.scaling.arrays())

    def is_current(self) -> bool:
        contents = self._read()
        return len(contents) == len(self._contents) and all(map(operator.is_, contents, self._contents))

    def _read(self) -> list:
        attributes = [value for module in self._modules for value in vars(module).values()]
        return attributes + [variable.get_raw_value() for variable in self._variables]
