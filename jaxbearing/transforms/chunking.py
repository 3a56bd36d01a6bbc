"""Run a kernel over a batch a few rows at a time, so that its temporaries stay small and in cache."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

CPU_CHUNK_BYTES = 2**21
ACCELERATOR_CHUNK_BYTES = 2**31

Kernel = Callable[..., Any]


def map_chunks(kernel: Kernel, x: Array, *per_row: Array, row_bytes: int) -> Any:
    """Apply `kernel` to every signal of `x[..., time]`, in memory that does not grow with the batch.

    The bound holds under `vmap`, whose axis joins the batch, and under `grad`, which recomputes each chunk.
    Forward-mode differentiation is not supported. Call this inside a jitted function.

    Args:
        kernel: Maps `[rows, time]`, and the same rows of each `per_row` array, to an array or a tree of
            arrays `[rows, ...]`. It must treat rows independently and close over no traced value.
        x: The signals. Their leading axes replace `rows` in the result.
        per_row: Further floating-point arrays that start with the leading axes of `x`.
        row_bytes: About how much working memory the kernel needs for one row. It sets the chunk size.
    """
    leading = x.shape[:-1]
    arrays = [a.reshape(prod(leading), *a.shape[len(leading) :]) for a in (x, *per_row)]
    result = _differentiable(kernel, row_bytes)(*arrays)
    return jax.tree.map(lambda a: a.reshape((*leading, *a.shape[1:])), result)


def _differentiable(kernel: Kernel, row_bytes: int) -> Kernel:
    """The chunked kernel, whose gradient is itself a chunked kernel."""
    mapped = jax.custom_vjp(_batchable(kernel, row_bytes))

    def pull_back(arrays: tuple, cotangent: Any) -> tuple:
        return jax.vjp(kernel, *arrays)[1](cotangent)

    mapped.defvjp(
        lambda *arrays: (mapped(*arrays), arrays),
        lambda arrays, cotangent: _differentiable(pull_back, 2 * row_bytes)(arrays, cotangent),
    )
    return mapped


def _batchable(kernel: Kernel, row_bytes: int) -> Kernel:
    """The chunked kernel, with a `vmap` rule that merges the new axis into the rows."""

    @custom_vmap
    def mapped(*arrays: Any) -> Any:
        rows = jax.tree.leaves(arrays)[0].shape[0]
        on_cpu = max(1, CPU_CHUNK_BYTES // row_bytes)
        if isinstance(rows, int) and rows <= on_cpu:
            return _loop(kernel, on_cpu, *arrays)
        return lax.platform_dependent(
            *arrays,
            cpu=partial(_loop, kernel, on_cpu),
            default=partial(_loop, kernel, max(1, ACCELERATOR_CHUNK_BYTES // row_bytes)),
        )

    @mapped.def_vmap
    def merge_axis(size: int, batched: list, *arrays: Any) -> tuple:
        arrays = jax.tree.map(lambda a, b: a if b else lax.broadcast(a, (size,)), arrays, tuple(batched))
        rows = jax.tree.leaves(arrays)[0].shape[1]
        result = mapped(*jax.tree.map(lambda a: lax.collapse(a, 0, 2), arrays))
        result = jax.tree.map(lambda a: a.reshape(size, rows, *a.shape[1:]), result)
        return result, jax.tree.map(lambda _: True, result)

    return lambda *arrays: mapped(*arrays)


def _loop(kernel: Kernel, limit: int, *arrays: Any) -> Any:
    """Apply the kernel to equal chunks of at most `limit` rows."""
    first = jax.tree.leaves(arrays)[0]
    rows = first.shape[0]
    if isinstance(rows, int) and 0 < rows <= limit:
        return kernel(*arrays)
    steps = -(-rows // limit)
    chunk = (-(-rows // steps) if rows else 1) if isinstance(rows, int) else jax.core.min_dim(rows, limit)
    kernel = jax.jit(kernel)  # traced once, for its shapes and for the loop
    chunks = jax.tree.map(lambda a: jnp.zeros_like(a, shape=(chunk, *a.shape[1:])), arrays)
    result = jax.tree.map(
        lambda a: jnp.zeros_like(first, a.dtype, (rows, *a.shape[1:])), jax.eval_shape(kernel, *chunks)
    )

    def fill(step: Array, result: Any) -> Any:
        # The last chunk overlaps the one before it, which spares a padded copy of the batch.
        start = jnp.minimum(step * chunk, rows - chunk)
        part = kernel(*jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, start, chunk), arrays))
        return jax.tree.map(lambda r, p: lax.dynamic_update_slice_in_dim(r, p, start, 0), result, part)

    return result if isinstance(rows, int) and rows == 0 else lax.fori_loop(0, steps, fill, result)
