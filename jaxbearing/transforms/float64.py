"""Run a kernel in float64, whatever the type of its input and JAX's settings."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxbearing import backend
from jaxbearing.derivatives import lifted
from jaxbearing.transforms.chunking import RowBytes, map_chunks


def map_in_float64(kernel: Callable[[Array, Array], Array], x: Array, row_bytes: RowBytes) -> Array:
    """Map `kernel(rows / scale, scale)`, with a row's peak as scale. A row that is not finite gives NaN."""

    def scaled(rows: Array) -> Array:
        wide = rows.astype(jnp.float64)
        # Every result is homogeneous in the signal, so the scale needs no gradient.
        peak = jnp.where(jnp.isfinite(wide), jnp.abs(jax.lax.stop_gradient(wide)), jnp.inf).max(-1)[:, None]
        finite, scale = peak < jnp.inf, jnp.where((peak > 0) & (peak < jnp.inf), peak, 1)
        result = kernel(jnp.where(finite, wide / scale, 0), scale)
        return jnp.where(finite.reshape(-1, *[1] * (result.ndim - 1)), result, jnp.nan).astype(rows.dtype)

    return map_chunks(_with_x64(scaled), x, row_bytes=row_bytes)


def _with_x64(function: Callable) -> Callable:
    """Let a function, and its derivatives of any order, use float64 inside, though the caller has not."""

    def enabled(*arrays: Array) -> Array:
        with jax.enable_x64(True):
            return function(*arrays)

    return lifted(function, enabled, lambda derivative: _with_x64(backend.pinned(derivative)))
