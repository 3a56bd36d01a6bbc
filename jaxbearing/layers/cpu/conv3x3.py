"""A 3x3 convolution as large matrix products, which XLA runs faster on a CPU than its own convolution."""

from collections.abc import Sequence
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxbearing.derivatives import linear_map
from jaxbearing.layers.cpu.barrier import unfused
from jaxbearing.layers.cpu.patches import conv2d

_TILE = 4  # Outputs along each side of a Winograd tile.
_POINTS = _TILE + 2

# Winograd's transforms cost more than they save on fewer channels, or on fewer pixels in the whole batch.
_MIN_WINOGRAD_CHANNELS = 8
_MIN_WINOGRAD_PIXELS = 512


def conv3x3(
    x: Float[Array, "batch height width inputs"], kernel: Float[Array, "3 3 inputs outputs"]
) -> Float[Array, "batch height width outputs"]:
    """Correlate `x` with `kernel` at stride 1 with SAME padding, as `lax.conv_general_dilated` does."""
    batch, height, width, inputs = x.shape
    pixels = height * width * (1 if jax.export.is_symbolic_dim(batch) else batch)
    if min(height, width) < _TILE or inputs < _MIN_WINOGRAD_CHANNELS or pixels < _MIN_WINOGRAD_PIXELS:
        return conv2d(x, kernel, (1, 1), ((1, 1), (1, 1)))
    return _winograd(x, kernel)


@jax.custom_jvp
def _winograd(x: Array, kernel: Array) -> Array:
    """F(4x4, 3x3) of Lavin and Gray (2016): 36 multiplications for 16 pixels, in place of 144."""
    return _by_weights(x, _weights(kernel))


def _weights(kernel: Array) -> Array:
    return jnp.tensordot(_FROM_KERNEL.astype(kernel.dtype), lax.collapse(kernel, 0, 2), 1)


def _by_weights(x: Array, weights: Array) -> Array:
    return _to_images(_TO_TILE, _from_images(_FROM_PATCH, x) @ weights, like=x)


@_winograd.defjvp
def _winograd_derivative(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    x, weights = primals[0], _weights(primals[1])
    y = _by_weights(x, weights)
    return y, linear_map(_winograd_forward, _winograd_backward, (x, weights), tangents, like=y)


def _winograd_forward(saved: tuple[Array, Array], tangents: tuple[Array, Array]) -> Array:
    (x, weights), (dx, dkernel) = saved, tangents
    return _by_weights(dx, weights) + _winograd(x, dkernel)


def _winograd_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    """Both gradients from one transform of `dy`, which is quicker than automatic differentiation.

    dx is the correlation of dy with the mirrored kernel. Mirroring patches and tiles instead lets the
    weights serve again.
    """
    x, weights = saved
    patches = _from_images(_FROM_PATCH[:, ::-1], dy)
    dx = _to_images(_TO_TILE[::-1], jnp.einsum("pto,pio->pti", patches, weights), like=x)
    dweights = jnp.einsum("pti,pto->pio", _from_images(_TO_TILE[::-1].T, x), patches)
    dkernel = jnp.tensordot(_FROM_KERNEL.T.astype(x.dtype), dweights, 1)
    return dx, dkernel.reshape(3, 3, *dkernel.shape[1:])


@jax.jit  # so that it is traced once for each shape, and not for each use
def _from_images(matrix: Array, x: Array) -> Array:
    """Transform both axes of every tile, with the margin that the matrix needs: `[point, tile, channel]`."""
    side = matrix.shape[1]
    margin = (side - _TILE) // 2

    def along_axis_2(x: Array) -> Array:
        last = x.shape[2] - side
        return _combined(matrix, [lax.slice_in_dim(x, at, at + last + 1, _TILE, 2) for at in range(side)], 0)

    padded = jnp.pad(x, ((0, 0), *((margin, -length % _TILE + margin) for length in x.shape[1:3]), (0, 0)))
    # The first pass works across the columns. Its new first axis brings the rows to axis 2.
    points = unfused(along_axis_2, unfused(along_axis_2, padded))
    return lax.collapse(lax.collapse(points, 2, 5), 0, 2)


@jax.jit
def _to_images(matrix: Array, points: Array, *, like: Array) -> Array:
    """Transform both axes of `[point, tile, channel]` to tiles, and join those into images."""
    batch, height, width, _ = like.shape
    rows, columns, channels = -(-height // _TILE), -(-width // _TILE), points.shape[-1]
    x = points.reshape(_POINTS, _POINTS, batch, rows, columns, channels)
    x = _combined(matrix, jnp.unstack(x), 3)
    x = unfused(lambda x: _combined(matrix, jnp.unstack(x), 4), x)
    return x.reshape(batch, rows * _TILE, columns * _TILE, channels)[:, :height, :width]


def _combined(matrix: Array, parts: Sequence[Array], axis: int) -> Array:
    """Multiply the matrix with a vector of arrays, in one loop. The result's rows lie along a new axis."""
    shape = (*parts[0].shape[:axis], len(matrix), *parts[0].shape[axis:])
    others = [each for each in range(len(shape)) if each != axis]
    terms = (
        lax.broadcast_in_dim(column, shape, [axis]) * lax.broadcast_in_dim(part, shape, others)
        for column, part in zip(jnp.unstack(matrix.astype(parts[0].dtype), axis=1), parts, strict=True)
    )
    return reduce(lax.add, terms)


def _evaluation(terms: int) -> np.ndarray:
    """Evaluates a polynomial at five points, which round less than the usual 0, ±1, ±2, and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 0.5, -2], terms, increasing=True), np.eye(terms)[-1]])


# Correlation is the transpose of a polynomial product, which is pointwise between evaluation and
# interpolation.
_FROM_PATCH = np.linalg.inv(_evaluation(_POINTS)).T
_TO_TILE = _evaluation(_TILE).T
_FROM_KERNEL = np.kron(_evaluation(3), _evaluation(3))  # It acts on both axes of a flattened kernel.
