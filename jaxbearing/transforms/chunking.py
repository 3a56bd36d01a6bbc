"""Run a kernel over a batch in chunks of rows that fit a CPU's cache or an accelerator's memory budget."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxbearing import backend
from jaxbearing.derivatives import lifted
from jaxbearing.transforms.devices import on_each_device, split_alike

LOOP_NAME = "chunks"  # marks the loop in a compiled program

Kernel = Callable[..., Any]


class RowBytes(NamedTuple):
    """The working memory for one row of float32, which sets the size of a chunk.

    Attributes:
        cpu: Roughly what the kernel should keep in cache.
        accelerator: The most that it holds at once. Too little breaks the memory budget, and too much the
            budget of launches: `python -m benchmarks --plan` checks both.
        gradient: The same for its gradient.
    """

    cpu: int
    accelerator: int
    gradient: int


class _Shared(NamedTuple):
    """Marks a tree of arrays whose rows are all equal. Their tangents inherit the mark."""

    arrays: Any


def map_chunks(kernel: Kernel, x: Array, *per_row: Array, row_bytes: RowBytes, shared: tuple = ()) -> Any:
    """Apply `kernel` to every signal of `x[..., time]`, in memory that does not grow with the batch.

    The bound holds under `vmap`, whose axis joins the batch, and under `grad` and `jvp`, which recompute
    each chunk. Signals that are split over devices stay split. Call this inside a `row_wise` function.

    Args:
        kernel: Maps `[rows, time]`, the same rows of each `per_row` array, and the `shared` arrays, to an
            array or a tree of arrays `[rows, ...]`. It must treat rows independently and close over no
            traced value.
        x: The signals. Their leading axes replace `rows` in the result.
        per_row: Further floating-point arrays that start with the leading axes of `x`.
        row_bytes: The kernel's working memory.
        shared: Small arrays that `for_each_signal` has repeated. The kernel gets them as they were before,
            and so the work on them alone is done once for each chunk.
    """
    if backend.on_cpu():
        sizes = row_bytes.cpu, 2 * row_bytes.cpu
    else:
        widening = jnp.finfo(x.dtype).bits // 32
        sizes = widening * row_bytes.accelerator, widening * row_bytes.gradient
    limit, gradient_limit = (backend.chunk_bytes() // size for size in sizes)
    batch_axes = x.ndim - 1
    arrays = split_alike((x, *per_row, *shared), batch_axes)
    if shared:
        arrays = arrays[: -len(shared)], _Shared(arrays[-len(shared) :])
        kernel = partial(_on_one_row, kernel)
    return _differentiable(backend.pinned(kernel), limit, gradient_limit, batch_axes)(*arrays)


def for_each_signal(array: Array, x: Array) -> Array:
    """Repeat an array along the leading axes of `x[..., time]`, split over devices as they are."""
    (signals,) = split_alike((x,), x.ndim - 1)
    zeros = jnp.expand_dims(jnp.zeros_like(signals[..., 0], array.dtype), range(-array.ndim, 0))
    return zeros + lax.broadcast_to_rank(array, zeros.ndim)


def _on_one_row(kernel: Kernel, row: tuple, shared: _Shared) -> Any:
    """The gradient of a kernel of one row gives the shared arrays a part for each row, as chunks need."""
    result = kernel(*(array[None] for array in row), *shared.arrays)
    return jax.tree.map(lambda array: array[0], result)


def _differentiable(kernel: Kernel, limit: int, derivative_limit: int, batch_axes: int) -> Kernel:
    """The chunked kernel, whose derivatives are chunked kernels too. The limits are rows in a chunk."""

    @backend.pinned
    def run(*arrays: Any) -> Any:
        return _batchable(kernel, max(1, limit), batch_axes, _shared_leaves(arrays))(*arrays)

    @backend.pinned
    def lift(derivative: Kernel) -> Kernel:
        return _differentiable(
            backend.pinned(derivative), derivative_limit, derivative_limit // 2, batch_axes
        )

    return lifted(kernel, run, lift)


def _shared_leaves(arrays: tuple) -> list[bool] | None:
    """Whether each leaf is marked as shared, or None if there is no mark."""
    nodes = jax.tree.leaves(arrays, is_leaf=lambda node: isinstance(node, _Shared))
    marks = [isinstance(node, _Shared) for node in nodes for _ in jax.tree.leaves(node)]
    return marks if any(marks) else None


def _over_rows(kernel: Kernel, is_shared: list[bool], *arrays: Any) -> Any:
    """Map a kernel of one row over a chunk, taking each shared array from the chunk's first row."""
    leaves, structure = jax.tree.flatten(arrays)
    leaves = [leaf[0] if shared else leaf for leaf, shared in zip(leaves, is_shared, strict=True)]
    axes = [None if shared else 0 for shared in is_shared]
    return jax.vmap(lambda *row: kernel(*jax.tree.unflatten(structure, row)), tuple(axes))(*leaves)


def _batchable(kernel: Kernel, limit: int, batch_axes: int, is_shared: list[bool] | None) -> Kernel:
    """The chunked kernel, with a `vmap` rule that makes the new axis one more batch axis."""
    of_chunk = partial(_over_rows, kernel, is_shared) if is_shared else kernel

    @backend.pinned
    def by_rows(*arrays: Any) -> Any:
        signals = jax.tree.leaves(arrays)[0]
        batch = signals.shape[:batch_axes]
        rows = jax.tree.map(lambda a: a.reshape(prod(batch), *a.shape[batch_axes:]), arrays)
        result = in_chunks(of_chunk, limit, *rows, like=signals)
        return jax.tree.map(lambda a: a.reshape((*batch, *a.shape[1:])), result)

    @custom_vmap
    def mapped(*arrays: Any) -> Any:
        return on_each_device(by_rows, arrays, batch_axes)

    @mapped.def_vmap
    @backend.pinned
    def add_axis(size: int, batched: list, *arrays: Any) -> tuple:
        arrays = jax.tree.map(lambda a, b: a if b else lax.broadcast(a, (size,)), arrays, tuple(batched))
        # An array that differs along the new axis is no longer the same for all the rows of a chunk.
        still_shared = is_shared and [
            shared and not differs
            for shared, differs in zip(is_shared, jax.tree.leaves(batched), strict=True)
        ]
        result = _batchable(kernel, limit, batch_axes + 1, still_shared)(*arrays)
        return result, jax.tree.map(lambda _: True, result)

    return mapped


def in_chunks(kernel: Kernel, limit: int, *arrays: Any, like: Array) -> Any:
    """Apply the kernel to equal chunks of at most `limit` entries of the arrays' first axis.

    Under `shard_map` and `pmap`, the result varies over the same devices as `like` does.
    """
    rows = jax.tree.leaves(arrays)[0].shape[0]
    if isinstance(rows, int) and 0 < rows <= limit:
        return kernel(*arrays)
    steps = -(-rows // limit)
    chunk = (-(-rows // steps) if rows else 1) if isinstance(rows, int) else jax.core.min_dim(rows, limit)
    kernel = jax.jit(kernel)  # traced once, for its shapes and for the loop
    chunks = jax.tree.map(lambda a: jnp.zeros_like(a, shape=(chunk, *a.shape[1:])), arrays)
    parts = jax.eval_shape(kernel, *chunks)

    def carried(a: Array) -> Array:
        # An accelerator may lay out more axes in an order of its own, and then copy the array whole.
        return a if backend.on_cpu() else a.reshape(a.shape[0], prod(a.shape[1:]))

    def restored(a: Array, original: Array) -> Array:
        return a.reshape(a.shape[0], *original.shape[1:])

    def fill(step: Array, result: Any) -> Any:
        # The last chunk overlaps the one before it, which spares a padded copy of the batch.
        start = jnp.minimum(step * chunk, rows - chunk)
        taken = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, start, chunk), inputs)
        part = jax.tree.map(carried, kernel(*jax.tree.map(restored, taken, arrays)))
        return jax.tree.map(lambda r, p: lax.dynamic_update_slice_in_dim(r, p, start, 0), result, part)

    inputs = jax.tree.map(carried, arrays)
    result = jax.tree.map(lambda a: carried(jnp.zeros_like(like, a.dtype, (rows, *a.shape[1:]))), parts)
    if not isinstance(rows, int) or rows > 0:
        with jax.named_scope(LOOP_NAME):
            result = lax.fori_loop(0, steps, fill, result)
    return jax.tree.map(restored, result, parts)
