"""The 1DCNN of MFFD's Table 1."""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

from jaxbearing.layers import checks
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.initialisation import LECUN, draw_kernels
from jaxbearing.layers.normalisation import BatchNorm
from jaxbearing.layers.pooling import moving_average

KERNELS = (32, 16, 9, 6, 3, 3)
STRIDES = (1, 2, 2, 2, 4, 4)
WIDTHS = (32, 32, 64, 64, 128, 128)
POOL = 32


class Stage(nnx.Module):
    """A strided convolution, then (but for the last stage) a 1x1 convolution and an average pool."""

    def __init__(
        self,
        channels: int,
        width: int,
        kernel: int,
        stride: int,
        *,
        last: bool,
        dtype: DTypeLike | None,
        rngs: nnx.Rngs,
    ) -> None:
        self.conv = Conv(channels, width, kernel, stride, use_bias=False, dtype=dtype, rngs=rngs)
        # After a pool the mean dwarfs the spread, and E[x^2] - E[x]^2 would lose the variance's digits.
        self.norm = BatchNorm(width, momentum=0.9, use_fast_variance=False, dtype=dtype, rngs=rngs)
        self.pointwise = None if last else Conv(width, width, 1, dtype=dtype, rngs=rngs)

    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch shorter width"]:
        x = jax.nn.relu(self.norm(self.conv(x)))
        return x if self.pointwise is None else moving_average(jax.nn.relu(self.pointwise(x)), POOL)


class CNN1D(nnx.Module):
    """Embed series with MFFD's 1DCNN, from `[batch, time, channels]` to `[batch, width]`.

    It has six stages of convolution, BatchNorm and ReLU, with strides of 1, 2, 2, 2, 4 and 4. All but the
    last end in a 1x1 convolution and a moving average of 32. The embedding is the mean over time.

    Args:
        channels: Of the input.
        widths: The channels of each stage. The default is the paper's.
        kernel_size: The taps of each stage, or one number for all. The default is the paper's.
        dtype: Of the computation and the result. The weights stay in float32.
        rngs: For the first weights.

    Attributes:
        width: The size of the embedding, which is the last of `widths`.

    >>> nnx.eval_shape(lambda: CNN1D(rngs=nnx.Rngs(0))).width
    128
    """

    def __init__(
        self,
        channels: int = 1,
        *,
        widths: Sequence[int] = WIDTHS,
        kernel_size: int | Sequence[int] = KERNELS,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        self.channels = checks.as_size("channels", channels)
        widths = checks.as_sizes("widths", widths, len(STRIDES))
        kernels = checks.as_repeated_sizes("kernel_size", kernel_size, len(STRIDES))
        rows = list(zip((self.channels, *widths[:-1]), widths, kernels, STRIDES, strict=True))
        self.stages = nnx.List([Stage(*row, last=row is rows[-1], dtype=dtype, rngs=rngs) for row in rows])
        self.width = widths[-1]
        draw_kernels(self, LECUN, rngs)

    def __call__(self, x: ArrayLike) -> Array:
        x = checks.as_input(self, x, "batch", "time", self.channels)
        for stage in self.stages:
            x = stage(x)
        return x.mean(axis=1)
