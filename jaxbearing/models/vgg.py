"""MTSF-FM's image branch: the five convolutional blocks of VGG-16 (Simonyan and Zisserman 2015)."""

import jax
from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.initialisation import HE, draw_kernels
from jaxbearing.layers.normalisation import BatchNorm
from jaxbearing.layers.pooling import max_pool

DEPTHS = (2, 2, 3, 3, 3)
WIDTHS = (64, 128, 256, 512, 512)
SHRINK = 2 ** len(DEPTHS)


class VGG(nnx.Module):
    """Images of `shape` [rows, columns, channels] in, flattened last map out."""

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        widths: tuple[int, ...] = WIDTHS,
        batch_norm: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        rows, columns, channels = shape
        layers: list = []
        for width, depth in zip(widths, DEPTHS, strict=True):
            for _ in range(depth):
                layers.append(Conv(channels, width, (3, 3), use_bias=not batch_norm, rngs=rngs))
                if batch_norm:
                    layers.append(BatchNorm(width, momentum=0.9, rngs=rngs))
                layers.append(jax.nn.relu)
                channels = width
            layers.append(max_pool)
        self.body = nnx.Sequential(*layers)
        self.width = (rows // SHRINK) * (columns // SHRINK) * channels
        draw_kernels(self, HE, rngs)  # with less, thirteen ReLU layers let the signal die out

    def __call__(self, images: Float[Array, "batch rows columns channels"]) -> Float[Array, "batch width"]:
        return self.body(images).reshape(-1, self.width)
