"""EfficientNet-B0 (Tan and Le 2019, arXiv:1905.11946)."""

from flax import nnx
from jax.nn import sigmoid, silu

from jaxbearing.models.baselines.blocks import (
    Encoder,
    Layer,
    SqueezeExcite,
    conv_norm,
    inverted_residual,
    mean_over_space,
)

STAGES = (  # expansion, kernel, the first block's stride, width, blocks
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)
WIDTH = 1280


def efficientnet_b0(channels: int, *, rngs: nnx.Rngs) -> Encoder:
    layers: list[Layer] = [conv_norm(channels, 32, 3, 2, rngs=rngs), silu]
    channels = 32
    for expansion, size, first_stride, width, blocks in STAGES:
        for block in range(blocks):
            hidden, stride = expansion * channels, 1 if block else first_stride
            attention = SqueezeExcite(hidden, channels // 4, silu, sigmoid, rngs=rngs)
            layers.append(
                inverted_residual(channels, hidden, width, size, stride, silu, attention, rngs=rngs)
            )
            channels = width
    return Encoder(
        *layers, conv_norm(channels, WIDTH, rngs=rngs), silu, mean_over_space, width=WIDTH, rngs=rngs
    )
