"""The leading eigenvectors of covariance matrices, in float64, with derivatives that survive ties."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing import backend
from jaxbearing.transforms.cpu import tridiagonal
from jaxbearing.transforms.quantities import RESOLUTION


class Eigenbasis(NamedTuple):
    """Eigenvectors of matrices C.

    Attributes:
        values: `[rows, vector]`, largest first.
        vectors: V, `[rows, vector, size]`.
        blocks: V C V^T. It is diagonal, but its derivative has a block for each group of vectors that are
            not rotated into each other. Second derivatives need that.
    """

    values: Array
    vectors: Array
    blocks: Array


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def leading_eigenvectors(covariance: Array, labels: tuple[int, ...]) -> Array:
    """Orthonormal eigenvectors of the `len(labels)` largest eigenvalues, as `[rows, len(labels), size]`.

    The caller must use vectors of equal label only through their span. The derivative then leaves out their
    rotation into each other, which is unbounded where eigenvalues tie. For the weakest vectors, give the
    negative of the covariance.
    """
    count = len(labels)
    if backend.on_cpu() and tridiagonal.is_faster(covariance.shape[-1], count):
        return tridiagonal.leading_eigenvectors(covariance, count)
    return descending_eigh(covariance)[1][:, :count]


@leading_eigenvectors.defjvp
def _perturb(labels: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    basis = _eigenbasis(primals[0], partial(_labelled_apart, labels))
    leading = basis.vectors[:, : len(labels)]
    return leading, rotation(basis, leading @ tangents[0], labels)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def chosen_eigenvectors(covariance: Array, choose: Callable[[Array], Array]) -> Array:
    """All the eigenvectors `[rows, size, size]`, with zeros for those whose eigenvalues `choose` rejects.

    The caller must use the chosen vectors only through their span.
    """
    values, vectors = descending_eigh(covariance)
    return vectors * choose(values)[..., None]


@chosen_eigenvectors.defjvp
def _perturb_chosen(choose: Callable, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    def apart(values: Array) -> Array:
        return choose(values)[:, :, None] != choose(values)[:, None]

    basis = _eigenbasis(primals[0], apart)
    is_chosen = choose(basis.values)
    chosen = basis.vectors * is_chosen[..., None]
    return chosen, _rotation_towards(basis, chosen @ tangents[0], ~is_chosen[:, None])


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _eigenbasis(covariance: Array, apart: Callable[[Array], Any]) -> Eigenbasis:
    """From the eigenvalues, `apart` says which pairs of vectors `[rows, i, j]` lie in different groups."""
    values, vectors = descending_eigh(covariance)
    return Eigenbasis(values, vectors, values[..., None] * jnp.eye(values.shape[-1])[None])


@_eigenbasis.defjvp
def _perturb_basis(apart: Callable, primals: tuple[Array], tangents: tuple[Array]) -> tuple:
    basis = _eigenbasis(primals[0], apart)
    is_apart, change = apart(basis.values), basis.vectors @ tangents[0]
    blocks = jnp.where(is_apart, 0, change @ basis.vectors.mT)
    values = jnp.diagonal(blocks, axis1=1, axis2=2)
    return basis, Eigenbasis(values, _rotation_towards(basis, change, is_apart), blocks)


def rotation(basis: Eigenbasis, change: Array, labels: tuple[int, ...]) -> Array:
    """du_i, the sum of u_j (u_j . dC u_i) / (lambda_i - lambda_j) over the basis. `change` is dC u_i."""
    return _rotation_towards(basis, change, _labelled_apart(labels, basis.values)[:, : len(labels)])


def _labelled_apart(labels: tuple[int, ...], values: Array) -> np.ndarray:
    """The vectors past the labelled ones are one more group."""
    every_label = labels + (-1,) * (values.shape[-1] - len(labels))
    return np.not_equal.outer(every_label, every_label)[None]


def _rotation_towards(basis: Eigenbasis, change: Array, apart: Any) -> Array:
    """The terms of that sum for which `apart[rows, i, j]` holds."""
    values, vectors, blocks = basis
    count = change.shape[1]
    gaps = values[:, :count, None] - values[:, None, :]
    apart = apart & (jnp.abs(gaps) > RESOLUTION * jnp.abs(values.sum(-1))[:, None, None])
    divisors = jnp.where(apart, gaps, jnp.inf)

    # Dividing by the gaps solves this Sylvester equation, which JAX differentiates in place of the division.
    def times_gaps(angles: Array) -> Array:
        return blocks[:, :count, :count] @ angles - angles @ blocks

    angles = lax.custom_linear_solve(
        times_gaps, change @ vectors.mT, lambda _, b: b / divisors, symmetric=True
    )
    return angles @ vectors


def each_matrix(factorise: Callable[[Array], Any], matrices: Array) -> Any:
    """On a CPU, LAPACK waits for XLA's threads to take a batch, and for ever if other programs hold them."""
    return lax.map(factorise, matrices) if backend.on_cpu() else jax.vmap(factorise)(matrices)


def descending_eigh(covariance: Array) -> tuple[Array, Array]:
    values, vectors = each_matrix(jnp.linalg.eigh, covariance)
    return values[:, ::-1], vectors.mT[:, ::-1]
