"""The one pure function from raw windows to a network's output.

    centre and scale -> augment (in training only) -> features
    | standardise -> network -> postprocess

`forward` is all of it, and `window_features` is the half before the bar. Under `jit`, `vmap`, `grad` or
`jax.export` the stages trace as one program. Called directly, each stage is a compiled program of its own,
which training, validation and scoring then share. Nothing between the stages leaves the device.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.inference.batching import BLOCK, compiled, map_windows, on_first_device
from jaxbearing.methods.base import Context, Features, Method
from jaxbearing.models.output import Output

Network = Callable[[Features], Output]  # as `for_inference` returns it


class ScalingArrays(NamedTuple):
    channel_rms: Any
    means: dict[str, Any]
    deviations: dict[str, Any]


@dataclass(frozen=True)
class Scaling:
    """Statistics of the training set: each channel's RMS, and each feature's along its last axis."""

    channel_rms: list[float]
    means: dict[str, list[float]]
    deviations: dict[str, list[float]]

    def arrays(self) -> ScalingArrays:
        lists = ScalingArrays(self.channel_rms, self.means, self.deviations)
        return jax.tree.map(np.float32, lists, is_leaf=lambda node: isinstance(node, list))

    def is_near(self, other: "Scaling") -> bool:
        """Whether all agree within a hundredth of each deviation, which rounding never reaches."""
        return self.means.keys() == other.means.keys() and all(
            len(theirs[name]) == len(deviations)
            and (np.abs(np.subtract(ours[name], theirs[name])) <= np.multiply(0.01, deviations)).all()
            for name, deviations in self.deviations.items()
            for ours, theirs in ((self.means, other.means), (self.deviations, other.deviations))
        )


def forward(
    method: Method, network: Network, scaling: ScalingArrays, windows: Array, context: Context
) -> Output:
    """The network's output for raw windows `[batch, channel, time]`."""
    return classify(method, network, scaling, window_features(method, scaling.channel_rms, windows, context))


def window_features(
    method: Method, channel_rms: Array, windows: Array, context: Context, seeds: np.ndarray | None = None
) -> Features:
    """Features before standardising. `seeds[block, 2]` makes them those of an augmented copy."""
    samples = centre_and_scale(method, channel_rms, windows)
    if seeds is not None:
        samples = _augment(method, samples, seeds)
    return _features(method, samples, context)


@compiled
def centre_and_scale(method: Method, channel_rms: Array, windows: Array) -> Array:
    shifted = windows - windows[..., :1]  # This is exact, where the mean of a large offset would be rounded.
    centred = shifted - shifted.mean(axis=-1, keepdims=True)
    return centred / channel_rms[None, :, None]


@compiled
def _augment(method: Method, samples: Array, seeds: Array) -> Array:
    # One key for each block, so that a window's copies do not depend on the backend's batch size.
    keys = jax.random.wrap_key_data(seeds, impl="threefry2x32")
    blocks = samples.reshape(-1, BLOCK, *samples.shape[1:])
    return jax.lax.collapse(jax.vmap(method.augment)(blocks, keys), 0, 2)


@compiled
def _features(method: Method, samples: Array, context: Context) -> Features:
    return {name: values.astype(jnp.float32) for name, values in method.features(samples, context).items()}


def standardise(scaling: ScalingArrays, features: Mapping[str, Any]) -> dict[str, Any]:
    """Standardise each feature along its last axis. The arrays may be NumPy's or JAX's."""

    def standardised(name: str, values: Any) -> Any:
        leading = (None,) * (values.ndim - 1)
        return (values - scaling.means[name][leading]) / scaling.deviations[name][leading]

    return {name: standardised(name, values) for name, values in features.items()}


@compiled
def classify(method: Method, network: Network, scaling: ScalingArrays, features: Features) -> Output:
    """The logits of a window are NaN if any of its features is not finite."""
    output = method.postprocess(network(standardise(scaling, features)), features)
    finite = [jnp.isfinite(values).all(axis=range(1, values.ndim)) for values in features.values()]
    return output._replace(logits=jnp.where(jnp.stack(finite).all(axis=0)[:, None], output.logits, jnp.nan))


def for_inference(network: nnx.Module) -> Network:
    """The network in evaluation mode, as a function that `jit` takes as an argument."""
    graph, state = nnx.split(network)
    weights, layout = jax.tree.flatten(state)
    return jax.tree_util.Partial(_on_flat_weights(graph, layout), on_first_device(weights))


@lru_cache(maxsize=16)
def _on_flat_weights(graph: nnx.GraphDef, layout: Any) -> Callable[[list, Features], Output]:
    """Hashing a network's structure at every call would take longer than one window does."""

    def run(weights: list, features: Features) -> Output:
        network = nnx.merge(graph, jax.tree.unflatten(layout, weights), copy=True)
        network.eval()
        return network(features)

    return run


def host_features(method: Method, windows: Windows, channel_rms: list[float]) -> dict[str, np.ndarray]:
    """Features before standardising, with a row for each window, checked to be finite."""
    extract = partial(window_features, method, on_first_device(np.array(channel_rms, np.float32)))
    features: Any = map_windows(method, lambda *batch: extract(*on_first_device(batch)), windows)
    require_finite(features, windows)
    return features


def require_finite(features: Mapping[str, np.ndarray], windows: Windows) -> None:
    for name, values in features.items():
        finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if not finite.all():
            culprit = windows.sources[finite.argmin()]
            raise DataError(f"{culprit.name}: the feature {name!r} is not finite; check the signal's unit")
