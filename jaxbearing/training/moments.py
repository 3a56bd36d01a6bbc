"""The mean and variance of features along their last axis, taken on the device in float64."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxbearing.methods.base import Features


class Moments(NamedTuple):
    size: Any
    mean: Any
    squares: Any  # about the mean

    def merge(self, other: "Moments") -> "Moments":
        """Chan's update, which keeps the digits of a small spread about a large mean."""
        size, shift = self.size + other.size, other.mean - self.mean
        squares = self.squares + other.squares + shift**2 * (self.size * other.size / size)
        return Moments(size, self.mean + shift * (other.size / size), squares)


def moments_of(features: Features, count: int) -> dict[str, Moments]:
    """The moments of the first `count` rows of each feature."""
    with jax.enable_x64(True):
        return {name: _moments(values, count) for name, values in features.items()}


@jax.jit
def _moments(values: Array, count: Array) -> Moments:
    width = values.shape[-1] if values.ndim > 1 else 1
    grid = values.reshape(len(values), -1, width).astype(jnp.float64)
    counted = jnp.arange(len(grid))[:, None, None] < count
    size = jnp.float64(count) * grid.shape[1]

    def total(terms: Array) -> Array:
        # Summed down the rows first, since a CPU is slow on a short last axis.
        return jnp.where(counted, terms, 0).sum(axis=0).sum(axis=0)

    mean = total(grid) / size
    return Moments(size, mean, total((grid - mean[None, None]) ** 2))
