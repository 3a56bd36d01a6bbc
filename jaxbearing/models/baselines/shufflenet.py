"""ShuffleNetV2 x1.0 (Ma et al. 2018, arXiv:1807.11164)."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn import relu
from jaxtyping import Array

from jaxbearing.layers.pooling import overlapping_max_pool
from jaxbearing.models.baselines.blocks import Encoder, Layer, conv_norm, mean_over_space

STAGES = ((116, 4), (232, 8), (464, 4))  # width, units
WIDTH = 1024


class ShuffleUnit(nnx.Module):
    """Filters half the channels and interleaves them with the rest. To widen, it filters all, twice."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        half, stride = width // 2, 1 if inputs == width else 2

        def separable(channels: int) -> list[Layer]:
            depthwise = conv_norm(channels, channels, 3, stride, groups=channels, rngs=rngs)
            return [depthwise, conv_norm(channels, half, rngs=rngs), relu]

        self.left = None if stride == 1 else nnx.Sequential(*separable(inputs))
        entry = conv_norm(half if stride == 1 else inputs, half, rngs=rngs)
        self.right = nnx.Sequential(entry, relu, *separable(half))

    def __call__(self, x: Array) -> Array:
        left, right = jnp.split(x, 2, axis=-1) if self.left is None else (self.left(x), x)
        return jax.lax.collapse(jnp.stack([left, self.right(right)], axis=-1), 3)


def shufflenet_v2(channels: int, *, rngs: nnx.Rngs) -> Encoder:
    layers: list[Layer] = [conv_norm(channels, 24, 3, 2, rngs=rngs), relu, overlapping_max_pool]
    channels = 24
    for width, units in STAGES:
        layers += [ShuffleUnit(width if unit else channels, width, rngs=rngs) for unit in range(units)]
        channels = width
    return Encoder(
        *layers, conv_norm(channels, WIDTH, rngs=rngs), relu, mean_over_space, width=WIDTH, rngs=rngs
    )
