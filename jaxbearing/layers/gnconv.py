"""Recursive gated convolution (Rao et al. 2022, HorNet, arXiv:2207.14284) and its residual block."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.nnx.nn import dtypes
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing.errors import ArgumentError, require, shown
from jaxbearing.layers import checks
from jaxbearing.layers.channels import per_example
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.normalisation import LayerNorm

ORDER = 4
KERNEL_SIZE = 7


def gelu(x: Array) -> Array:
    """Exact. `jax.nn.gelu` goes through erfc, which costs nearly twice as much."""
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


class GnConv(nnx.Module):
    """Mix a feature map `[..., rows, columns, channels]` by recursive gated convolution, keeping its shape.

    A projection splits the input into P[0] and the gates Q[k]. Then, doubling the width each time,

        P[k + 1] = project(P[k]) * depthwise(Q[k]) / 3        for k below `order`

    and a last projection of P[order] is the result.

    Args:
        channels: Of the input and the result. It must be a multiple of 2^(order - 1).
        order: How many gates multiply the input.
        kernel_size: The side of the square depthwise kernel, or its size along each axis of space. With
            one axis, as in (7,), the layer takes series `[..., time, channels]`.
        dtype: Of the computation and the result. The weights stay in float32.
        rngs: For the first weights.

    >>> GnConv(64, rngs=nnx.Rngs(0))(jnp.ones((1, 8, 8, 64))).shape
    (1, 8, 8, 64)
    """

    def __init__(
        self,
        channels: int,
        *,
        order: int = ORDER,
        kernel_size: int | Sequence[int] = KERNEL_SIZE,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        channels = checks.as_size("channels", channels)
        highest = (channels & -channels).bit_length()
        if not isinstance(order, int | np.integer) or not 1 <= order <= highest:
            raise ArgumentError(
                f"order must be from 1 to {highest} for {channels} channels, got {shown(order)}"
            )
        size = checks.as_sizes("kernel_size", kernel_size if np.iterable(kernel_size) else [kernel_size] * 2)
        project = partial(Conv, kernel_size=(1,) * len(size), dtype=dtype, rngs=rngs)
        self.widths = tuple(channels >> halvings for halvings in reversed(range(order)))
        gates = sum(self.widths)
        self.project_in = project(channels, 2 * channels)
        self.depthwise = Conv(gates, gates, size, feature_group_count=gates, dtype=dtype, rngs=rngs)
        self.widen = nnx.List([project(narrow, wide) for narrow, wide in pairwise(self.widths)])
        self.project_out = project(channels, channels)

    @property
    def input_axes(self) -> tuple[int | str, ...]:
        return "...", *checks.space_axes(len(self.depthwise.kernel_size)), self.widths[-1]

    def __call__(self, x: ArrayLike) -> Array:
        x = checks.as_input(self, x, *self.input_axes)
        p, q = jnp.split(self.project_in(x), [self.widths[0]], axis=-1)
        first, *gates = jnp.split(self.depthwise(q) / 3, list(accumulate(self.widths[:-1])), axis=-1)
        p = p * first
        for widen, gate in zip(self.widen, gates, strict=True):
            p = widen(p) * gate
        return self.project_out(p)


class GnBlock(nnx.Module):
    """Apply gnConv and then an MLP to `[..., rows, columns, channels]`, as two residual branches.

        y = x + s1 GnConv(LayerNorm(x))        result = y + s2 MLP(LayerNorm(y))

    The MLP is four times as wide as its input, with the exact GELU. The shape stays the same.

    Args:
        channels: Of the input and the result.
        order: As for `GnConv`.
        kernel_size: As for `GnConv`.
        layer_scale: The first value of s1 and s2, which are learned for each channel.
        dtype: Of the computation and the result. The weights stay in float32.
        rngs: For the first weights.

    >>> GnBlock(8, order=2, kernel_size=(5,), rngs=nnx.Rngs(0))(jnp.ones((1, 20, 8))).shape
    (1, 20, 8)
    """

    def __init__(
        self,
        channels: int,
        *,
        order: int = ORDER,
        kernel_size: int | Sequence[int] = KERNEL_SIZE,
        layer_scale: float | int = 1.0,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        channels = checks.as_size("channels", channels)
        is_number = isinstance(layer_scale, Real) and math.isfinite(layer_scale)
        require(is_number, "layer_scale", layer_scale, "a finite number")
        checks.check_options(dtype, rngs)
        self.dtype = dtype
        self.mix_norm = LayerNorm(channels, epsilon=1e-6, dtype=dtype, rngs=rngs)
        self.mix = GnConv(channels, order=order, kernel_size=kernel_size, dtype=dtype, rngs=rngs)
        self.mix_scale = nnx.Param(jnp.full(channels, layer_scale, jnp.float32))
        self.mlp_norm = LayerNorm(channels, epsilon=1e-6, dtype=dtype, rngs=rngs)
        one_pixel = self.mix.project_in.kernel_size
        self.expand = Conv(channels, 4 * channels, one_pixel, dtype=dtype, rngs=rngs)
        self.contract = Conv(4 * channels, channels, one_pixel, dtype=dtype, rngs=rngs)
        self.mlp_scale = nnx.Param(jnp.full(channels, layer_scale, jnp.float32))

    def __call__(self, x: ArrayLike) -> Array:
        arrays = checks.as_input(self, x, *self.mix.input_axes), self.mix_scale[...], self.mlp_scale[...]
        y, mix_scale, mlp_scale = (
            arrays if self.dtype is None else dtypes.promote_dtype(arrays, dtype=self.dtype)
        )
        y += per_example(mix_scale, y) * self.mix(self.mix_norm(y))
        hidden = gelu(self.expand(self.mlp_norm(y)))
        return y + per_example(mlp_scale, y) * self.contract(hidden)
