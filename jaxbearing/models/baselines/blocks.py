"""The parts that several baselines share."""

from collections.abc import Callable
from functools import partial

import jax
from flax import nnx
from jaxtyping import Array

from jaxbearing.layers import normalisation
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.initialisation import HE, draw_kernels

Layer = Callable[[Array], Array]

# With this momentum, the running statistics settle in a short run.
BatchNorm = partial(normalisation.BatchNorm, momentum=0.9)


class Encoder(nnx.Sequential):
    """Layers in a row, which end in an embedding of `width`."""

    def __init__(self, *layers: Layer, width: int, rngs: nnx.Rngs) -> None:
        super().__init__(*layers)
        self.width = width
        draw_kernels(self, HE, rngs)


class Residual(nnx.Module):
    """body(x) + x, or + shortcut(x) where the body changes the shape."""

    def __init__(self, *body: Layer, shortcut: nnx.Module | None = None) -> None:
        self.body, self.shortcut = nnx.Sequential(*body), shortcut

    def __call__(self, x: Array) -> Array:
        return self.body(x) + (x if self.shortcut is None else self.shortcut(x))


class SqueezeExcite(nnx.Module):
    """Scales each channel by a gate computed from the means of all (Hu et al. 2018)."""

    def __init__(self, channels: int, narrow: int, activation: Layer, gate: Layer, *, rngs: nnx.Rngs) -> None:
        squeeze = nnx.Linear(channels, narrow, rngs=rngs)
        excite = nnx.Linear(narrow, channels, rngs=rngs)
        self.gates = nnx.Sequential(mean_over_space, squeeze, activation, excite, gate)

    def __call__(self, x: Array) -> Array:
        pixels = jax.lax.collapse(x, 1, 3)  # XLA sums slowly across an axis of length 1
        return (pixels * self.gates(pixels)[:, None]).reshape(x.shape)


def conv_norm(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, *, groups: int = 1, rngs: nnx.Rngs
) -> nnx.Sequential:
    """A square convolution, padded evenly, then BatchNorm."""
    conv = Conv(
        inputs,
        outputs,
        (size, size),
        stride,
        padding=size // 2,
        feature_group_count=groups,
        use_bias=False,
        rngs=rngs,
    )
    return nnx.Sequential(conv, BatchNorm(outputs, rngs=rngs))


def inverted_residual(
    inputs: int,
    hidden: int,
    outputs: int,
    size: int,
    stride: int,
    activation: Layer,
    *attention: SqueezeExcite,
    rngs: nnx.Rngs,
) -> Layer:
    """MobileNetV2's block: widen, filter each channel, narrow, and add the input if the shape is kept."""
    widen: list[Layer] = [conv_norm(inputs, hidden, rngs=rngs), activation] if hidden != inputs else []
    depthwise = conv_norm(hidden, hidden, size, stride, groups=hidden, rngs=rngs)
    layers: list[Layer] = [*widen, depthwise, activation, *attention, conv_norm(hidden, outputs, rngs=rngs)]
    return Residual(*layers) if stride == 1 and inputs == outputs else nnx.Sequential(*layers)


def mean_over_space(x: Array) -> Array:
    return x.mean(axis=range(1, x.ndim - 1))


def flatten(x: Array) -> Array:
    return jax.lax.collapse(x, 1)
