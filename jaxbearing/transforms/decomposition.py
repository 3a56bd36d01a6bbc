"""The kernels of singular spectrum analysis, and the choice of a solver for each size and device.

The decomposition runs in float64 whatever the input, because a covariance squares the range of the signal:
in float32 it would lose the weak components that hold a fault beside a strong supply tone or an offset.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbearing import backend
from jaxbearing.transforms import krylov, trajectory
from jaxbearing.transforms.chunking import RowBytes, in_chunks
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.eigenvectors import chosen_eigenvectors, each_matrix, leading_eigenvectors
from jaxbearing.transforms.float64 import map_in_float64
from jaxbearing.transforms.grouping import Rule, kept_components

Groups = tuple[tuple[int, ...], ...]
Route = Literal["svd", "lanczos", "dense", "projector"]
FEW_WINDOWS = 6  # Up to this length, a component takes less arithmetic by convolution than by filtering.


def _nanoseconds(length: int, window: int, **_: object) -> float:
    return 15 * length + 30 * window**2


@row_wise(_nanoseconds)
def keep_leading(x: Array, *, window: int, rank: int, solver: str) -> Array:
    return components(x, window=window, groups=(tuple(range(rank)),), solver=solver)[..., 0, :]


@row_wise(_nanoseconds)
def keep_by_rule(x: Array, *, window: int, rule: Rule, solver: str) -> Array:
    """A rule reads the whole spectrum, so every vector is found, and those left out are set to zero."""
    groups, members = (tuple(range(window)),), np.ones((1, window), np.int8)
    route, choose = _route(x, window, groups, solver), partial(kept_components, rule, x.shape[-1])

    def kernel(rows: Array, scale: Array) -> Array:
        if route == "svd":
            kept = _chosen_by_svd(rows, window, choose)
        else:
            basis = chosen_eigenvectors(trajectory.lag_covariance(rows, window), choose)
            kept = _reconstruct(rows, basis, members, route, x.dtype)[:, 0]
        return scale.astype(kept.dtype) * kept

    return map_in_float64(kernel, x, _row_bytes(x.shape[-1], window, groups, route))


@row_wise(_nanoseconds)
def components(x: Array, *, window: int, groups: Groups, solver: str) -> Array:
    route = _route(x, window, groups, solver)

    def kernel(rows: Array, scale: Array) -> Array:
        parts = _decompose(rows, window, groups, route, x.dtype)
        return scale[..., None].astype(parts.dtype) * parts

    return map_in_float64(kernel, x, _row_bytes(x.shape[-1], window, groups, route))


@row_wise(_nanoseconds)
def singular_values(x: Array, *, window: int) -> Array:
    def kernel(rows: Array, scale: Array) -> Array:
        energies = each_matrix(jnp.linalg.eigvalsh, trajectory.lag_covariance(rows, window))[:, ::-1]
        return scale * jnp.where(energies > 0, _root_or_one(energies), 0)

    length = x.shape[-1]
    held = length + max(5 * length, 5 * window**2 // 2)
    return map_in_float64(kernel, x, RowBytes(8 * (window**2 + length), 8 * held, 24 * held))


@row_wise(_nanoseconds)
def w_correlation(x: Array, *, window: int, groups: Groups) -> Array:
    route = _route(x, window, groups, "structured")
    if route == "projector":  # A cosine is relative to each group's own size, however weak the group.
        route = "dense"

    def kernel(rows: Array, _: Array) -> Array:
        parts = _decompose(rows, window, groups, route, x.dtype)
        products = (parts * trajectory.multiplicity(parts, window)) @ parts.mT
        norms = _root_or_one(jnp.diagonal(products, axis1=1, axis2=2))
        return products / (norms[:, :, None] * norms[:, None, :])

    return map_in_float64(kernel, x, _row_bytes(x.shape[-1], window, groups, route))


def _root_or_one(squares: Array) -> Array:
    return jnp.sqrt(jnp.where(squares > 0, squares, 1))


def vectors_needed(window: int, groups: Groups) -> int:
    """How many leading vectors the groups need."""
    return min(window, 1 + max(map(max, groups)))


def _route(x: Array, window: int, groups: Groups, solver: str) -> Route:
    """How to decompose these signals. "projector" is "dense" with the reconstruction in the input's type."""
    if solver == "svd":
        return "svd"
    signals = math.prod(size for size in x.shape[:-1] if isinstance(size, int))  # not a symbolic batch
    if krylov.suits(window, vectors_needed(window, groups)) and backend.lanczos_is_faster(window, signals):
        return "lanczos"
    # Many projectors of a long window would outweigh the covariance and the result.
    projectors_are_small = len(groups) * window**2 <= 2 * (window**2 + len(groups) * x.shape[-1])
    return "projector" if projectors_are_small and not backend.on_cpu() else "dense"


def _row_bytes(length: int, window: int, groups: Groups, route: Route) -> RowBytes:
    count, parts = vectors_needed(window, groups), len(groups)
    # A CPU's dense solver takes one matrix at a time, and its loops along the window gain from many rows.
    vectors = krylov.basis_size(count) if route == "lanczos" else min(window, 96)
    cached = window * vectors + length * (window if route == "svd" else parts)
    # An accelerator holds the signal, and the most that finding the vectors or filtering by them takes.
    filtering = (1 + parts) * (length + 2 * window)
    stages: dict[Route, list[float]] = {
        "svd": [(3 + parts) * window * (length - window + 1) + 3 * window**2],
        "lanczos": [4 * window * vectors, 3 * filtering],
        "dense": [2.3 * window**2, window * (10 * count + 4 * parts), 2.5 * filtering + 3 * window * parts],
        "projector": [(1.2 + 1.5 * parts) * window**2 + filtering / 2, 1.3 * filtering],
    }
    held = int(length + max(4.3 * length, *stages[route]))
    return RowBytes(8 * cached, 8 * held, 18 * held)


def _decompose(rows: Array, window: int, groups: Groups, route: Route, dtype: np.dtype) -> Array:
    """`[rows, time]` to `[rows, group, time]`, as exact as `dtype`. Components past the window are zero."""
    if route in ("dense", "projector"):
        return _by_fewest_vectors(rows, window, groups, route, dtype)
    members = _members(groups, vectors_needed(window, groups))
    if route == "svd":
        return _by_svd(rows, window, members, _labels(members))
    product = trajectory.covariance_product(rows, window)
    basis = krylov.leading_eigenvectors(product, window, _labels(members), krylov.TOLERANCES[dtype.name])
    return trajectory.reconstruct(rows, basis, members)


def _members(groups: Groups, count: int) -> np.ndarray:
    """`[group, vector]`: 1 where the group holds the vector, and otherwise 0."""
    return np.array([np.isin(np.arange(count), group) for group in groups], np.int8)


def _labels(members: np.ndarray) -> tuple[int, ...]:
    """A number for each vector, which is the same for vectors that no group tells apart."""
    return tuple(np.unique(members, axis=1, return_inverse=True)[1].ravel().tolist())


def _by_fewest_vectors(rows: Array, window: int, groups: Groups, route: Route, dtype: np.dtype) -> Array:
    """All components sum to the signal, so a group that holds most is the signal less the others.

    Where the groups treat the stronger or the weaker half of the spectrum alike, its vectors are not needed.
    """
    members = _members(groups, window)
    is_from_weakest = _needed(members[:, ::-1]) < min(_needed(members), window // 2)
    members = members[:, ::-1] if is_from_weakest else members
    if _needed(members) < window // 2:
        holds_rest, count = members[:, -1:], _needed(members)
    else:
        holds_rest, count = 0 * members[:, -1:], vectors_needed(window, groups)
    weights = (members - holds_rest)[:, :count]

    covariance = trajectory.lag_covariance(rows, window)
    basis = leading_eigenvectors(-covariance if is_from_weakest else covariance, _labels(weights))
    parts = _reconstruct(rows, basis, weights, route, dtype)
    if not holds_rest.any():
        return parts
    return parts + holds_rest[None].astype(parts.dtype) * rows[:, None].astype(parts.dtype)


def _needed(members: np.ndarray) -> int:
    """How many vectors come before those that every group treats as it does the last. At least one."""
    differs = (members != members[:, -1:]).any(axis=0)
    return 1 + int(np.flatnonzero(differs).max(initial=0))


def _reconstruct(rows: Array, basis: Array, members: np.ndarray, route: Route, dtype: np.dtype) -> Array:
    if route == "projector":
        return trajectory.project(rows.astype(dtype), basis.astype(dtype), members)
    groups, count = members.shape
    if backend.on_cpu() and groups >= count and rows.shape[1] <= FEW_WINDOWS * basis.shape[-1]:
        return trajectory.convolve(rows, basis, members)
    return trajectory.reconstruct(rows, basis, members)


def _by_svd(rows: Array, window: int, members: np.ndarray, labels: tuple[int, ...]) -> Array:
    matrix = trajectory.matrix(rows, window)
    basis = _leading_singular_vectors(matrix, labels)
    scores = basis @ matrix

    def part(kept: Array) -> Array:
        return trajectory.average((basis.mT * kept[None, None]) @ scores)

    if backend.on_cpu():
        return jax.lax.map(part, members).swapaxes(0, 1)
    at_once = max(1, backend.chunk_bytes() // (24 * window * rows.shape[1]) - 2)
    return in_chunks(jax.vmap(part), at_once, members, like=rows).swapaxes(0, 1)


def _chosen_by_svd(rows: Array, window: int, choose: Callable[[Array], Array]) -> Array:
    matrix = trajectory.matrix(rows, window)
    basis = _leading_singular_vectors(matrix, tuple(range(window)))
    scores = basis @ matrix
    is_kept = choose((scores**2).sum(axis=-1))
    return trajectory.average((basis.mT * is_kept[:, None]) @ scores)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _leading_singular_vectors(matrix: Array, labels: tuple[int, ...]) -> Array:
    if not backend.on_cpu():
        # X = R^T Q^T has the left vectors of the square R^T. cuSOLVER would hold all of X's right vectors.
        matrix = jnp.linalg.qr(matrix.mT, mode="r").mT
    return each_matrix(lambda one: jnp.linalg.svd(one, full_matrices=False)[0], matrix).mT[:, : len(labels)]


@_leading_singular_vectors.defjvp
def _through_covariance(labels: tuple[int, ...], primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """JAX's own derivative of the SVD is not finite where singular values tie."""
    return jax.jvp(lambda matrix: leading_eigenvectors(matrix @ matrix.mT, labels), primals, tangents)
