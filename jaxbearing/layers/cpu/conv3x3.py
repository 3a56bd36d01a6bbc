"""A 3x3 convolution as large matrix products, which XLA runs faster on a CPU than its own convolution."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxbearing.derivatives import linear_map
from jaxbearing.layers.cpu.barrier import unfused
from jaxbearing.layers.cpu.patches import conv2d

_TILE = 4  # Outputs along each side of a Winograd tile.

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
    return _apply(_FROM_KERNEL, jax.lax.collapse(kernel, 0, 2))


def _by_weights(x: Array, weights: Array) -> Array:
    patches = _apply(_FROM_PATCH, _cut(x, margin=1))
    return _join(_apply(_TO_TILE, patches @ weights), like=x)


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
    patches = _apply(_FROM_PATCH[:, ::-1], _cut(dy, margin=1))
    dx = _join(_apply(_TO_TILE[::-1], jnp.einsum("pto,pio->pti", patches, weights)), like=x)
    tiles = _apply(_TO_TILE[::-1].T, _cut(x, margin=0))
    dkernel = _apply(_FROM_KERNEL.T, jnp.einsum("pti,pto->pio", tiles, patches))
    return dx, dkernel.reshape(3, 3, *dkernel.shape[1:])


def _apply(matrix: np.ndarray, x: Array) -> Array:
    return jnp.tensordot(matrix.astype(x.dtype), x, 1)


def _cut(x: Array, *, margin: int) -> Array:
    """Cut images into tiles with a margin all round, as [pixel of the tile, tile * batch, channel]."""
    batch, height, width, channels = x.shape
    sides = [(margin, -length % _TILE + margin) for length in (height, width)]
    padded = jnp.pad(x, ((0, 0), *sides, (0, 0)))
    side = _TILE + 2 * margin
    i, j, top, left = np.ogrid[:side, :side, :height:_TILE, :width:_TILE]
    index = (top + i) * padded.shape[2] + left + j
    # With space first, the gather moves long runs of memory.
    pixels = jax.lax.collapse(padded.transpose(1, 2, 0, 3), 0, 2)
    tiles = unfused(lambda pixels: pixels.at[index.ravel()].get(mode="promise_in_bounds"), pixels)
    return tiles.reshape(side**2, top.size * left.size * batch, channels)


def _join(tiles: Array, *, like: Array) -> Array:
    """Undo `_cut` without a margin."""
    batch, height, width, _ = like.shape
    rows, columns, channels = -(-height // _TILE), -(-width // _TILE), tiles.shape[-1]
    images = tiles.reshape(_TILE, _TILE, rows, columns, batch, channels).transpose(4, 2, 0, 3, 1, 5)
    return images.reshape(batch, rows * _TILE, columns * _TILE, channels)[:, :height, :width]


def _evaluation(terms: int) -> np.ndarray:
    """Evaluates a polynomial at five points, which round less than the usual 0, ±1, ±2, and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 0.5, -2], terms, increasing=True), np.eye(terms)[-1]])


# Correlation is the transpose of a polynomial product, which is pointwise between evaluation and
# interpolation. The Kronecker square acts on both axes of a flattened patch, kernel or tile.
_FROM_PATCH, _FROM_KERNEL, _TO_TILE = (
    np.kron(matrix, matrix)
    for matrix in (np.linalg.inv(_evaluation(_TILE + 2)).T, _evaluation(3), _evaluation(_TILE).T)
)
