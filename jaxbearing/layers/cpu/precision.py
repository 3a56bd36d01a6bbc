"""Products of 16-bit numbers, which XLA computes more slowly on a CPU than those of 32-bit ones."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

Product = Callable[[Array, Array], Array]


def in_float32(product: Product) -> Product:
    """Widen the arguments, and round the result back. An accelerator also sums such products in float32."""

    def widened(x: Array, kernel: Array) -> Array:
        wide = jnp.promote_types(x.dtype, jnp.float32)
        return product(x.astype(wide), kernel.astype(wide)).astype(x.dtype)

    return widened
