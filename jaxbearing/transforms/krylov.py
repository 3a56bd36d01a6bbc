"""The leading eigenvectors of a large covariance, from its products with a few vectors at a time.

This is block Lanczos, restarted from the best vectors and, for momentum, those of the cycle before.
A block wider than the count finds every copy of a repeated eigenvalue, as a single vector cannot.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jaxbearing.transforms.eigenvectors import Eigenbasis, descending_eigh, each_matrix, rotation
from jaxbearing.transforms.quantities import RESOLUTION

BLOCKS = 6
MAX_CYCLES = 300
# For the angle between a vector and the true one, by the type of the signal.
TOLERANCES = {"float32": 1e-6, "float64": 1e-10}


def basis_size(count: int) -> int:
    """Spare vectors in each block widen the gap that sets the rate of convergence."""
    return BLOCKS * (count + 4 + count // 8)


def suits(size: int, count: int) -> bool:
    """Whether the vectors are few enough for the basis to be far smaller than the matrix."""
    return size >= 4 * basis_size(count)


@partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def leading_eigenvectors(product: Partial, size: int, labels: tuple[int, ...], tolerance: float) -> Array:
    """As its namesake in `eigenvectors`, for matrices that `product` applies to `[rows, vector, size]`."""
    count, block = len(labels), basis_size(len(labels)) // BLOCKS

    def cycle(state: tuple) -> tuple:
        cycles, _, best, earlier = state
        basis, images = _expand(product, best, earlier)
        values, weights = (a[:, :block] for a in descending_eigh(basis @ images.mT))
        vectors = weights @ basis
        residuals = jnp.linalg.norm(weights @ images - values[..., None] * vectors, axis=-1)
        # A residual over the gap to the eigenvalues outside the block bounds the angle.
        allowed = tolerance * (values - values[:, -1:]) + 4 * RESOLUTION * values[:, :1]
        return cycles + 1, (residuals > allowed)[:, :count].any(), vectors, best

    # Starting from the input gives the state its rows, and its place under `pmap`.
    zero = jnp.zeros_like(product.args[0][:, :1, :1].real)
    # A hash stands in for `jax.random`, which cannot draw float64 unless the whole program has it enabled.
    start = (1e6 * jnp.sin(jnp.arange(2 * block * size, dtype=zero.dtype)) % 1 - 0.5).reshape(
        2, 1, block, size
    )
    state = (0, (zero == 0).any(), zero + start[0], zero + start[1])
    return lax.while_loop(lambda state: state[1] & (state[0] < MAX_CYCLES), cycle, state)[2][:, :count]


def _expand(product: Partial, best: Array, earlier: Array) -> tuple[Array, Array]:
    """An orthonormal basis of V, C V, C^2 V, ... and the earlier V; and C times that basis."""
    rows, block, size = best.shape

    def add_block(index: Array, state: tuple) -> tuple:
        basis, images, new = state
        new = jnp.where(index == BLOCKS - 1, earlier, new)
        for _ in range(2):  # Cancellation spoils the first pass.
            new = _orthonormal(new - (new @ basis.mT) @ basis)
        image = product(new)
        put = partial(lax.dynamic_update_slice_in_dim, start_index=index * block, axis=1)
        return put(basis, new), put(images, image), image

    empty = jnp.zeros_like(best, shape=(rows, BLOCKS * block, size))
    return lax.fori_loop(0, BLOCKS, add_block, (empty, empty, best))[:2]


def _orthonormal(vectors: Array) -> Array:
    """Cholesky QR, which is all matrix products. Dependent vectors come out short, and zero ones zero."""

    def inverse_factor(gram: Array) -> Array:
        squares, identity = jnp.diagonal(gram)[None], jnp.eye(len(gram))
        scale = lax.rsqrt(jnp.where(squares > 0, squares, 1))
        factor = jnp.linalg.cholesky(jnp.where(identity, 1, (1 - 1e-12) * scale.T * gram * scale))
        return lax.linalg.triangular_solve(factor, identity * scale, left_side=True, lower=True)

    return each_matrix(inverse_factor, vectors @ vectors.mT) @ vectors


@leading_eigenvectors.defjvp
def _perturb(size: int, labels: tuple[int, ...], tolerance: float, primals: tuple, tangents: tuple) -> tuple:
    """Outside the span of the vectors, du_i solves (lambda_i - C) du_i = dC u_i."""
    (product,) = primals
    vectors = leading_eigenvectors(product, size, labels, tolerance)
    images, change = jax.jvp(lambda product: product(vectors), primals, tangents)
    values = (vectors * images).sum(-1)
    floor = RESOLUTION * values.sum(-1)[:, None, None]
    resolved = values[..., None] > 16 * floor

    def outside(y: Array) -> Array:
        return jnp.where(resolved, y - (y @ vectors.mT) @ vectors, 0)

    def shifted(y: Array) -> Array:
        return (values[..., None] + floor) * y - outside(product(outside(y)))

    def shifted_by_blocks(y: Array) -> Array:
        """The same map, in the form that second derivatives need."""
        return basis.blocks @ y - outside(product(outside(y)))

    def solve(_: Callable, right: Array) -> Array:
        return _conjugate_gradients(shifted, right, tolerance=tolerance)

    basis = Eigenbasis(values, vectors, vectors @ images.mT)
    solved = lax.custom_linear_solve(shifted_by_blocks, outside(change), solve, symmetric=True)
    return vectors, rotation(basis, change, labels) + outside(solved)


def _conjugate_gradients(apply: Callable[[Array], Array], right: Array, *, tolerance: float) -> Array:
    """Solve for each vector by itself, where `jax.scipy`'s solver would let one signal disturb the others."""

    def dot(a: Array, b: Array) -> Array:
        return (a * b).sum(-1, keepdims=True)

    def is_open(residual: Array) -> Array:
        return dot(residual, residual) > tolerance**2 * dot(right, right)

    def improve(state: tuple) -> tuple:
        steps, solution, residual, direction = state
        image, before = apply(direction), dot(residual, residual)
        curvature = dot(direction, image)
        moving = is_open(residual) & (curvature > 0)
        length = jnp.where(moving, before / curvature, 0)
        residual = jnp.where(moving, residual - length * image, 0)
        turn = jnp.where(moving, dot(residual, residual) / before, 0)
        return steps + 1, solution + length * direction, residual, residual + turn * direction

    start = (0, 0 * right, right, right)
    return lax.while_loop(lambda s: is_open(s[2]).any() & (s[0] < BLOCKS * MAX_CYCLES), improve, start)[1]
