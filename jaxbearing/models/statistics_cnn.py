"""MTSF-FM's statistics branch."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.pooling import max_pool

EMBEDDING = 16
WIDTHS = (32, 64)


class StatisticsCNN(nnx.Module):
    """An embedding, then two rounds of convolution, ReLU and max pool along the list of statistics."""

    def __init__(self, count: int, *, rngs: nnx.Rngs) -> None:
        # The values are continuous, so each is embedded along a learned line of its own, not looked up.
        self.directions = nnx.Param(jax.random.normal(rngs.params(), (count, EMBEDDING), jnp.float32))
        self.origins = nnx.Param(jnp.zeros((count, EMBEDDING), jnp.float32))
        self.first = Conv(EMBEDDING, WIDTHS[0], 3, rngs=rngs)
        self.second = Conv(*WIDTHS, 3, rngs=rngs)
        self.width = count // 4 * WIDTHS[1]

    def __call__(self, statistics: Float[Array, "batch count"]) -> Float[Array, "batch width"]:
        x = statistics[..., None] * self.directions[None] + self.origins[None]
        for conv in (self.first, self.second):
            x = max_pool(jax.nn.relu(conv(x)))
        return x.reshape(-1, self.width)
