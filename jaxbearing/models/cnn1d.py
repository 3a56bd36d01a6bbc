"""The 1DCNN of MFFD's Table 1."""

import jax
from flax import nnx
from jaxtyping import Array, Float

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
        self, channels: int, width: int, kernel: int, stride: int, *, last: bool, rngs: nnx.Rngs
    ) -> None:
        self.conv = Conv(channels, width, kernel, stride, use_bias=False, rngs=rngs)
        # After a pool the mean dwarfs the spread, and E[x^2] - E[x]^2 would lose the variance's digits.
        self.norm = BatchNorm(width, momentum=0.9, use_fast_variance=False, rngs=rngs)
        self.pointwise = None if last else Conv(width, width, 1, rngs=rngs)

    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch shorter width"]:
        x = jax.nn.relu(self.norm(self.conv(x)))
        return x if self.pointwise is None else moving_average(jax.nn.relu(self.pointwise(x)), POOL)


class CNN1D(nnx.Module):
    """Series in, embedding out. The default widths are the paper's."""

    def __init__(self, channels: int = 1, *, widths: tuple[int, ...] = WIDTHS, rngs: nnx.Rngs) -> None:
        rows = list(zip((channels, *widths[:-1]), widths, KERNELS, STRIDES, strict=True))
        self.stages = nnx.List([Stage(*row, last=row is rows[-1], rngs=rngs) for row in rows])
        self.width = widths[-1]
        draw_kernels(self, LECUN, rngs)

    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch width"]:
        for stage in self.stages:
            x = stage(x)
        return x.mean(axis=1)
