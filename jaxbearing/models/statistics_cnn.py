"""MTSF-FM's statistics branch."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing.errors import require
from jaxbearing.layers import checks
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.pooling import max_pool

EMBEDDING = 16
WIDTHS = (32, 64)


class StatisticsCNN(nnx.Module):
    """Embed a list of statistics with MTSF-FM's small CNN, from `[batch, count]` to `[batch, width]`.

    Each statistic has its own linear embedding of size 16. Two rounds of convolution, ReLU and max pool
    follow, along the list.

    Args:
        count: How many statistics a window has, at least 4. The default is that of `statistics`.
        kernel_size: The taps of both convolutions.
        dtype: Of the convolutions and the result. The weights stay in float32.
        rngs: For the first weights.

    Attributes:
        width: The size of the embedding.

    >>> nnx.eval_shape(lambda: StatisticsCNN(rngs=nnx.Rngs(0))).width
    192
    """

    def __init__(
        self, count: int = 13, *, kernel_size: int = 3, dtype: DTypeLike | None = None, rngs: nnx.Rngs
    ) -> None:
        require(checks.as_size("count", count) >= 4, "count", count, "4 or more")
        taps = checks.as_size("kernel_size", kernel_size)
        checks.check_options(dtype, rngs)
        # The values are continuous, so each is embedded along a learned line of its own, not looked up.
        self.directions = nnx.Param(jax.random.normal(rngs.params(), (count, EMBEDDING), jnp.float32))
        self.origins = nnx.Param(jnp.zeros((count, EMBEDDING), jnp.float32))
        self.first = Conv(EMBEDDING, WIDTHS[0], taps, dtype=dtype, rngs=rngs)
        self.second = Conv(*WIDTHS, taps, dtype=dtype, rngs=rngs)
        self.width = count // 4 * WIDTHS[1]

    def __call__(self, statistics: ArrayLike) -> Array:
        statistics = checks.as_input(self, statistics, "batch", self.directions.shape[0])
        x = statistics[..., None] * self.directions[None] + self.origins[None]
        for conv in (self.first, self.second):
            x = max_pool(jax.nn.relu(conv(x)))
        return x.reshape(-1, self.width)
