"""The leading eigenvectors of covariance matrices, in float64, with a derivative that survives ties."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing import backend
from jaxbearing.transforms.cpu import tridiagonal
from jaxbearing.transforms.quantities import RESOLUTION


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def leading_eigenvectors(covariance: Array, labels: tuple[int, ...]) -> Array:
    """Orthonormal eigenvectors of the `len(labels)` largest eigenvalues, as `[rows, len(labels), size]`.

    The caller must use vectors of equal label only through their span. The derivative then leaves out their
    rotation into each other, which is unbounded where eigenvalues tie.
    """
    count = len(labels)
    if backend.on_cpu() and tridiagonal.is_faster(covariance.shape[-1], count):
        return tridiagonal.leading_eigenvectors(covariance, count)
    return descending_eigh(covariance)[1][:, :count]


@leading_eigenvectors.defjvp
def _perturb(labels: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    values, vectors = descending_eigh(primals[0])
    leading = vectors[:, : len(labels)]
    return leading, rotation(values, vectors, leading @ tangents[0], labels)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def chosen_eigenvectors(covariance: Array, choose: Callable[[Array], Array]) -> Array:
    """All the eigenvectors `[rows, size, size]`, with zeros for those whose eigenvalues `choose` rejects.

    The caller must use the chosen vectors only through their span.
    """
    values, vectors = descending_eigh(covariance)
    return vectors * choose(values)[..., None]


@chosen_eigenvectors.defjvp
def _perturb_chosen(choose: Callable, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    values, vectors = descending_eigh(primals[0])
    is_chosen = choose(values)
    chosen = vectors * is_chosen[..., None]
    return chosen, _rotation_towards(values, vectors, chosen @ tangents[0], ~is_chosen[:, None])


def rotation(values: Array, vectors: Array, change: Array, labels: tuple[int, ...]) -> Array:
    """du_i, the sum of u_j (u_j . dC u_i) / (lambda_i - lambda_j) over `vectors`. `change` is dC u_i."""
    apart = np.not_equal.outer(labels, labels + (-1,) * (values.shape[-1] - len(labels)))[None]
    return _rotation_towards(values, vectors, change, apart)


def _rotation_towards(values: Array, vectors: Array, change: Array, apart: Any) -> Array:
    """The terms of that sum for which `apart[rows, i, j]` holds."""
    gaps = values[:, : change.shape[1], None] - values[:, None, :]
    apart = apart & (jnp.abs(gaps) > RESOLUTION * values.sum(-1)[:, None, None])
    return ((change @ vectors.mT) / jnp.where(apart, gaps, jnp.inf)) @ vectors


def each_matrix(factorise: Callable[[Array], Any], matrices: Array) -> Any:
    """On a CPU, LAPACK waits for XLA's threads to take a batch, and for ever if other programs hold them."""
    return lax.map(factorise, matrices) if backend.on_cpu() else jax.vmap(factorise)(matrices)


def descending_eigh(covariance: Array) -> tuple[Array, Array]:
    values, vectors = each_matrix(jnp.linalg.eigh, covariance)
    return values[:, ::-1], vectors.mT[:, ::-1]
