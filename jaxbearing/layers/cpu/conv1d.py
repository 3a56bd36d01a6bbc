"""Strided 1-D convolution as one wide matrix product."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxbearing.derivatives import linear_map
from jaxbearing.layers.cpu.barrier import unfused

WIDE_ENOUGH = 128  # output columns at which XLA's matrix product nears its peak


def _patches(x: Array, *, rows: int, step: int, span: int) -> Array:
    """A gather of whole patches is a run of memory copies; joining shifted slices is three times slower."""
    batch, _, channels = x.shape
    starts = jnp.broadcast_to(jnp.arange(rows)[:, None] * step * channels, (batch, rows, 1))
    layout = lax.GatherDimensionNumbers((2,), (), (1,), (0,), (0,))
    return lax.gather(lax.collapse(x, 1), starts, layout, (1, span * channels), mode="promise_in_bounds")


def _correlate(x: Array, kernel: Array, stride: int, padding: tuple[int, int]) -> Array:
    """Each row of the product yields `fold` neighbouring outputs, which share most of their inputs."""
    batch, length, _ = x.shape
    taps, channels, features = kernel.shape
    outputs = (length + sum(padding) - taps) // stride + 1
    fold = max(1, min(WIDE_ENOUGH // features, -(-taps // (2 * stride))))
    rows, step, span = -(-outputs // fold), fold * stride, (fold - 1) * stride + taps

    shifted = [jnp.pad(kernel, ((at, span - taps - at), (0, 0), (0, 0))) for at in range(0, step, stride)]
    banded = jnp.stack(shifted, axis=2).reshape(span * channels, fold * features)

    after = max(0, (rows - 1) * step + span - length - padding[0])
    padded = jnp.pad(x, ((0, 0), (padding[0], after), (0, 0)))
    patches = unfused(partial(_patches, rows=rows, step=step, span=span), padded)
    products = patches.reshape(-1, span * channels) @ banded
    return products.reshape(batch, rows * fold, features)[:, :outputs]


@partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def conv1d(
    x: Float[Array, "batch time channels"],
    kernel: Float[Array, "taps channels features"],
    stride: int,
    padding: tuple[int, int],
) -> Float[Array, "batch outputs features"]:
    return _correlate(x, kernel, stride, padding)


@conv1d.defjvp
def _derivative(
    stride: int, padding: tuple[int, int], primals: tuple, tangents: tuple
) -> tuple[Array, Array]:
    def forward(saved: tuple, tangents: tuple) -> Array:
        (x, kernel), (dx, dkernel) = saved, tangents
        return conv1d(dx, kernel, stride, padding) + conv1d(x, dkernel, stride, padding)

    y = conv1d(*primals, stride, padding)
    return y, linear_map(forward, partial(_backward, stride, padding), primals, tangents, like=y)


def _backward(stride: int, padding: tuple[int, int], saved: tuple, dy: Array) -> tuple[Array, Array]:
    x, kernel = saved
    batch, length, channels = x.shape
    taps, _, features = kernel.shape

    def transposed(kernel: Array) -> Array:
        # Each phase of the stride meets its own taps, so dx is a convolution of stride 1, with no zeros in.
        phases = jnp.pad(kernel, ((0, -taps % stride), (0, 0), (0, 0)))
        phases = phases.reshape(-1, stride * channels, features)[::-1].swapaxes(1, 2)
        reach = len(phases) - 1
        dx = _correlate(dy, phases, 1, (reach, reach))
        dx = dx.reshape(batch, dx.shape[1] * stride, channels)
        crop = (-padding[0], length + padding[0] - dx.shape[1], 0)
        return lax.pad(dx, jnp.zeros((), dx.dtype), ((0, 0, 0), crop, (0, 0, 0)))

    dx, pull_back = jax.vjp(transposed, kernel)
    if features <= stride * channels:  # <dx, x> = <dy, y>, so the patches of dy give both gradients
        return dx, pull_back(x)[0]
    by_kernel = jax.vjp(lambda k: _correlate(x, k, stride, padding), kernel)[1]
    return dx, unfused(by_kernel, dy)[0]
