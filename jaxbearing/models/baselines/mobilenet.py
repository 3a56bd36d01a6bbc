"""MobileNetV3, Small and Large (Howard et al. 2019, arXiv:1905.02244)."""

from flax import nnx
from jax.nn import hard_sigmoid, hard_swish, relu

from jaxbearing.models.baselines.blocks import (
    Encoder,
    Layer,
    SqueezeExcite,
    conv_norm,
    inverted_residual,
    mean_over_space,
)

# kernel, hidden width, width, the squeeze's width (0 for none), activation, stride
SMALL = (
    (3, 16, 16, 8, relu, 2),
    (3, 72, 24, 0, relu, 2),
    (3, 88, 24, 0, relu, 1),
    (5, 96, 40, 24, hard_swish, 2),
    (5, 240, 40, 64, hard_swish, 1),
    (5, 240, 40, 64, hard_swish, 1),
    (5, 120, 48, 32, hard_swish, 1),
    (5, 144, 48, 40, hard_swish, 1),
    (5, 288, 96, 72, hard_swish, 2),
    (5, 576, 96, 144, hard_swish, 1),
    (5, 576, 96, 144, hard_swish, 1),
)
LARGE = (
    (3, 16, 16, 0, relu, 1),
    (3, 64, 24, 0, relu, 2),
    (3, 72, 24, 0, relu, 1),
    (5, 72, 40, 24, relu, 2),
    (5, 120, 40, 32, relu, 1),
    (5, 120, 40, 32, relu, 1),
    (3, 240, 80, 0, hard_swish, 2),
    (3, 200, 80, 0, hard_swish, 1),
    (3, 184, 80, 0, hard_swish, 1),
    (3, 184, 80, 0, hard_swish, 1),
    (3, 480, 112, 120, hard_swish, 1),
    (3, 672, 112, 168, hard_swish, 1),
    (5, 672, 160, 168, hard_swish, 2),
    (5, 960, 160, 240, hard_swish, 1),
    (5, 960, 160, 240, hard_swish, 1),
)


def _mobilenet(channels: int, blocks: tuple, embedding: int, rngs: nnx.Rngs) -> Encoder:
    layers: list[Layer] = [conv_norm(channels, 16, 3, 2, rngs=rngs), hard_swish]
    channels = 16
    for size, hidden, width, narrow, activation, stride in blocks:
        attention = [SqueezeExcite(hidden, narrow, relu, hard_sigmoid, rngs=rngs)] if narrow else []
        layers.append(
            inverted_residual(channels, hidden, width, size, stride, activation, *attention, rngs=rngs)
        )
        channels = width
    layers += [conv_norm(channels, 6 * channels, rngs=rngs), hard_swish, mean_over_space]
    return Encoder(
        *layers, nnx.Linear(6 * channels, embedding, rngs=rngs), hard_swish, width=embedding, rngs=rngs
    )


def mobilenet_v3_small(channels: int, *, rngs: nnx.Rngs) -> Encoder:
    return _mobilenet(channels, SMALL, 1024, rngs)


def mobilenet_v3_large(channels: int, *, rngs: nnx.Rngs) -> Encoder:
    return _mobilenet(channels, LARGE, 1280, rngs)
