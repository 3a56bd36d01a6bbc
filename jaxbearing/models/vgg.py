"""MTSF-FM's image branch: the five convolutional blocks of VGG-16 (Simonyan and Zisserman 2015)."""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing.errors import require
from jaxbearing.layers import checks
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.initialisation import HE, draw_kernels
from jaxbearing.layers.normalisation import BatchNorm
from jaxbearing.layers.pooling import max_pool

DEPTHS = (2, 2, 3, 3, 3)
WIDTHS = (64, 128, 256, 512, 512)
SHRINK = 2 ** len(DEPTHS)


class VGG(nnx.Module):
    """Embed images with VGG-16's convolutions, from `[batch, rows, columns, channels]` to `[batch, width]`.

    Five blocks of 2, 2, 3, 3 and 3 convolutions each end in a max pool that halves the map. The embedding
    is the last map, flattened. The defaults are those of `MTSFFM.paper()`.

    Args:
        shape: The (rows, columns, channels) of an image, with at least 32 rows and columns.
        widths: The channels of each block.
        kernel_size: The side of every kernel, or its (rows, columns).
        batch_norm: Whether BatchNorm follows each convolution.
        dtype: Of the computation and the result. The weights stay in float32.
        rngs: For the first weights.

    Attributes:
        width: The size of the embedding.

    >>> nnx.eval_shape(lambda: VGG((64, 32, 1), rngs=nnx.Rngs(0))).width
    1024
    """

    def __init__(
        self,
        shape: Sequence[int] = (SHRINK, SHRINK, 2),
        *,
        widths: Sequence[int] = WIDTHS,
        kernel_size: int | Sequence[int] = 3,
        batch_norm: bool = False,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        self.image_shape = checks.as_sizes("shape", shape, 3)
        rows, columns, channels = self.image_shape
        expected = f"(rows, columns, channels) with {SHRINK} or more rows and columns"
        require(min(rows, columns) >= SHRINK, "shape", shape, expected)
        widths = checks.as_sizes("widths", widths, len(DEPTHS))
        size = checks.as_repeated_sizes("kernel_size", kernel_size, 2)
        layers: list = []
        for width, depth in zip(widths, DEPTHS, strict=True):
            for _ in range(depth):
                layers.append(Conv(channels, width, size, use_bias=not batch_norm, dtype=dtype, rngs=rngs))
                if batch_norm:
                    layers.append(BatchNorm(width, momentum=0.9, dtype=dtype, rngs=rngs))
                layers.append(jax.nn.relu)
                channels = width
            layers.append(max_pool)
        self.body = nnx.Sequential(*layers)
        self.width = (rows // SHRINK) * (columns // SHRINK) * channels
        draw_kernels(self, HE, rngs)  # with less, thirteen ReLU layers let the signal die out

    def __call__(self, images: ArrayLike) -> Array:
        images = checks.as_input(self, images, "batch", *self.image_shape)
        return self.body(images).reshape(-1, self.width)
