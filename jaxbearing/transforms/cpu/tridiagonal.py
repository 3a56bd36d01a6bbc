"""A few leading eigenvectors of dense matrices, by tridiagonal form, bisection and inverse iteration."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.transforms.quantities import RESOLUTION

# Bisection finds each eigenvalue to about 2**(5 - BITS) of itself. Each inverse iteration then shrinks the
# error of its vector by that over the gap to the next eigenvalue.
BITS = 36
INVERSE_ITERATIONS = 2


def is_faster(size: int, count: int) -> bool:
    """Whether finding `count` vectors this way is quicker than finding all with `eigh`."""
    return size >= max(24, 3 * count)


def leading_eigenvectors(covariance: Array, count: int) -> Array:
    """Solve Q^T C Q, which is tridiagonal, for the wanted vectors alone: `eigh` spends most on the rest.

    The negative of a covariance may be given too, whose leading vectors are the covariance's weakest.
    """
    # The transpose of a symmetric matrix is free, and is the column-major layout that LAPACK wants.
    reflectors, diagonal, beside, taus = lax.map(lambda one: lax.linalg.tridiagonal(one.T), covariance)
    trace = diagonal.sum(-1, keepdims=True)
    trace = jnp.where(trace == 0, 1, trace)
    # Dividing by a negative trace reverses the order of the eigenvalues.
    index = jnp.arange(count)[None]
    places = jnp.where(trace > 0, index, covariance.shape[-1] - 1 - index).ravel()
    # From here each wanted vector of each row is one lane of an array [size, lanes].
    beside = jnp.pad(beside, ((0, 0), (1, 0)))
    diagonal, beside = (jnp.repeat((a / trace).T, count, axis=1) for a in (diagonal, beside))
    vectors = _inverse_iteration(diagonal, beside, _bisect(diagonal, beside, places), count)
    return _reflect(reflectors, taus, vectors.mT)


def _reflect(reflectors: Array, taus: Array, vectors: Array) -> Array:
    """Q times each of `vectors[rows, count, size]`. `lax.linalg.ormqr` is slower, and cannot be exported."""
    normals = jnp.triu(reflectors.mT, 2) + jnp.eye(vectors.shape[-1], k=1)[None]
    normals = normals[:, :-1] * jnp.sqrt(taus)[..., None]

    def apply(vectors: Array, normal: Array) -> tuple[Array, None]:
        return vectors - (vectors @ normal[..., None]) * normal[:, None], None

    return lax.scan(apply, vectors, normals.swapaxes(0, 1), reverse=True)[0]


def _pivots(diagonal: Array, beside: Array, shifts: Array) -> Array:
    """D in T - shift = L D L^T, where `beside[i]` is T[i, i - 1]."""

    def eliminate(pivot: Array, entries: tuple[Array, Array]) -> tuple[Array, Array]:
        pivot = entries[0] - shifts - entries[1] ** 2 / pivot
        pivot = jnp.where(pivot == 0, RESOLUTION**2, pivot)
        return pivot, pivot

    return lax.scan(eliminate, jnp.ones_like(shifts), (diagonal, beside))[1]


def _bisect(diagonal: Array, beside: Array, places: Array) -> Array:
    """Eigenvalues of tridiagonal matrices of trace 1, each a little too high. Place 0 is the largest.

    T - shift has as many positive pivots as T has eigenvalues above the shift (Sturm).
    """
    squares = beside**2 + RESOLUTION**4  # never 0 / 0

    def halve(low: Array, ratio: Array) -> tuple[Array, None]:
        shifts = low * ratio

        def eliminate(state: tuple[Array, Array], entries: tuple[Array, Array]) -> tuple[tuple, None]:
            pivot = entries[0] - shifts - entries[1] / state[0]
            return (pivot, state[1] + (pivot >= 0)), None

        (_, above), _ = lax.scan(eliminate, (shifts, jnp.zeros_like(shifts)), (diagonal, squares))
        return jnp.where(above > places, shifts, low), None

    # Halving the logarithm gives a weak eigenvalue as many digits as a strong one.
    ratios = jnp.asarray(RESOLUTION ** -(0.5 ** np.arange(1, BITS + 1)))
    return lax.scan(halve, jnp.full_like(diagonal[0], RESOLUTION), ratios)[0] * ratios[-1] ** 2


def _inverse_iteration(diagonal: Array, beside: Array, shifts: Array, count: int) -> Array:
    """Orthonormal eigenvectors `[rows, size, count]` of tridiagonal matrices, for the nearest eigenvalues."""
    size, rows = diagonal.shape[0], diagonal.shape[1] // count
    pivots = _pivots(diagonal, beside, shifts)
    multipliers = jnp.roll(beside, -1, axis=0) / pivots

    def substitute(multipliers: Array, right: Array, reverse: bool) -> Array:
        def step(last: Array, entries: tuple[Array, Array]) -> tuple[Array, Array]:
            return (entries[1] - entries[0] * last,) * 2

        return lax.scan(step, jnp.zeros_like(shifts), (multipliers, right), reverse=reverse)[1]

    def refine(_: Array, vectors: Array) -> Array:
        half = substitute(jnp.roll(multipliers, 1, axis=0), vectors.swapaxes(0, 1).reshape(size, -1), False)
        solved = substitute(multipliers, half / pivots, True).reshape(size, rows, count).swapaxes(0, 1)
        return lax.map(jnp.linalg.qr, solved)[0]  # keeps the vectors of tied eigenvalues apart

    start = np.random.default_rng(0).normal(size=(1, size, count))
    return lax.fori_loop(
        0, INVERSE_ITERATIONS, refine, jnp.zeros_like(shifts, shape=(rows, size, count)) + start
    )
