"""ResNet34 (He et al. 2016, arXiv:1512.03385)."""

from flax import nnx
from jax.nn import relu

from jaxbearing.layers.pooling import overlapping_max_pool
from jaxbearing.models.baselines.blocks import Encoder, Layer, Residual, conv_norm, mean_over_space

STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # width, blocks, the first block's stride


def basic_block(inputs: int, width: int, stride: int, rngs: nnx.Rngs) -> Residual:
    first, second = conv_norm(inputs, width, 3, stride, rngs=rngs), conv_norm(width, width, 3, rngs=rngs)
    # A block that starts as the identity lets a short run learn at a high rate (Goyal et al. 2017).
    second.layers[-1].scale[...] *= 0  # type: ignore[attr-defined]
    shortcut = conv_norm(inputs, width, 1, stride, rngs=rngs) if stride > 1 else None
    return Residual(first, relu, second, shortcut=shortcut)


def resnet34(channels: int, *, rngs: nnx.Rngs) -> Encoder:
    layers: list[Layer] = [conv_norm(channels, 64, 7, 2, rngs=rngs), relu, overlapping_max_pool]
    channels = 64
    for width, blocks, stride in STAGES:
        for block in range(blocks):
            layers += [basic_block(channels, width, 1 if block else stride, rngs), relu]
            channels = width
    return Encoder(*layers, mean_over_space, width=channels, rngs=rngs)
