"""Singular spectrum analysis: embed, decompose, group and average (Golyandina and Zhigljavsky, 2013).

The decomposition runs in float64 whatever the input, because a covariance squares the range of the signal:
in float32 it would lose the weak components that hold a fault beside a strong supply tone or an offset.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing import backend
from jaxbearing.errors import ArgumentError, shown
from jaxbearing.transforms import krylov, trajectory
from jaxbearing.transforms.arguments import (
    as_integer,
    as_signal,
    check_choice,
    check_elements,
    check_static,
)
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, in_chunks
from jaxbearing.transforms.dispatch import detached, row_wise
from jaxbearing.transforms.eigenvectors import chosen_eigenvectors, each_matrix, leading_eigenvectors
from jaxbearing.transforms.float64 import map_in_float64
from jaxbearing.transforms.grouping import Rule, kept_components

MAX_DENSE_WINDOW = 8192
SOLVERS = ("structured", "svd")

Groups = tuple[tuple[int, ...], ...]
Route = Literal["svd", "lanczos", "dense", "projector"]


def ssa(
    x: ArrayLike,
    *,
    window: int,
    rank: int | float | Literal["auto"],
    solver: str = "structured",
    axis: int = -1,
) -> Array:
    """Denoise each signal by keeping its leading components, `[..., time]` to `[..., time]`.

    With X = hankelize(x) and U its leading left singular vectors, this is diagonal_average(U U^T X). The
    signal is not centred.

    Args:
        x: Real signals.
        window: The number of rows of X, in samples.
        rank: A whole number keeps that many components. A fraction between 0 and 1 keeps the fewest that
            hold that share of the energy. `"auto"` keeps components until the rest look like white noise.
            The last two choose for each signal by itself.
        solver: `"svd"` takes the very steps above. The default gets the same result without forming X.
        axis: The time axis of `x`.

    Returns:
        The sum of the components that were kept.

    >>> tone = np.sin(0.3 * np.arange(200))
    >>> bool(np.allclose(ssa(tone, window=20, rank=2), tone, atol=1e-5))
    True
    """
    x, window = _checked(x, window, axis, solver)
    rank = as_rank(rank, window)
    if isinstance(rank, int):
        kept = _ssa(x, window=_solvable_side(x, window, rank), rank=rank, solver=solver)
    else:
        kept = _ssa_by_rule(x, window=_solvable_side(x, window, window), rule=rank, solver=solver)
    return in_place_of_time(kept, axis)


def as_rank(rank: Any, window: int, name: str = "rank") -> int | Rule:
    """Return a count of components as an `int`, a share of the energy as a `float`, or "auto"."""
    if isinstance(rank, str) and rank == "auto":
        return "auto"
    if isinstance(rank, float | np.floating) and 0 < rank < 1:
        return float(rank)
    return as_integer(name, rank, 1, window, 'the window; or a share of the energy below 1, or "auto"')


def ssa_components(
    x: ArrayLike,
    *,
    window: int,
    groups: Iterable[Iterable[int] | int],
    solver: str = "structured",
    axis: int = -1,
) -> Array:
    """Split each signal into groups of components, from `[..., time]` to `[..., group, time]`.

    Args:
        x: Real signals.
        window: The number of rows of the trajectory matrix, in samples.
        groups: Each is a list of component indices from 0, strongest first, or a single index.
        solver: As for `ssa`.
        axis: The time axis of `x`. The groups and the times take its place.

    Returns:
        The sum of each group's components.

    >>> ssa_components(np.arange(100), window=10, groups=[[0, 1], range(2, 10)]).shape
    (2, 100)
    """
    x, window = _checked(x, window, axis, solver)
    indices = _as_groups(groups, window, x.shape[-1])
    side = _solvable_side(x, window, _count(window, indices))
    return in_place_of_time(_components(x, window=side, groups=indices, solver=solver), axis, axes=2)


def ssa_spectrum(x: ArrayLike, *, window: int, axis: int = -1) -> Array:
    """Find the singular values of `hankelize(x)`, from `[..., time]` to `[..., component]`.

    Args:
        x: Real signals.
        window: The number of rows of the trajectory matrix, in samples.
        axis: The time axis of `x`. The singular values take its place.

    Returns:
        The `min(window, time - window + 1)` singular values, largest first.

    >>> ssa_spectrum(np.ones(9), window=2).round(3).tolist()
    [4.0, 0.0]
    """
    x, window = _checked(x, window, axis)
    return in_place_of_time(_spectrum(x, window=_solvable_side(x, window, window)), axis)


def w_correlation(
    x: ArrayLike, *, window: int, groups: Iterable[Iterable[int] | int], axis: int = -1
) -> Array:
    """Measure how far groups of components overlap, from `[..., time]` to `[..., group, group]`.

    Groups with a w-correlation near 0 are separate; those near 1 belong together. A zero signal gives 0.

    Args:
        x: Real signals.
        window: The number of rows of the trajectory matrix, in samples.
        groups: As for `ssa_components`.
        axis: The time axis of `x`. The two axes of groups take its place.

    Returns:
        The cosines between the trajectory matrices of the groups' signals.

    >>> bool(w_correlation(np.sin(0.3 * np.arange(200)), window=40, groups=[0, 1])[0, 1] > 0.9)
    True
    """
    x, window = _checked(x, window, axis)
    indices = _as_groups(groups, window, x.shape[-1])
    side = _solvable_side(x, window, _count(window, indices))
    return in_place_of_time(_w_correlation(x, window=side, groups=indices), axis, axes=2)


def hankelize(x: ArrayLike, *, window: int, axis: int = -1) -> Array:
    """Form the trajectory matrix, from `[..., time]` to `[..., window, time - window + 1]`.

    Args:
        x: Real signals.
        window: The number of rows, in samples.
        axis: The time axis of `x`. The rows and the columns take its place.

    Returns:
        X[i, j] = x[i + j].

    >>> hankelize(np.arange(4), window=2).tolist()
    [[0.0, 1.0, 2.0], [1.0, 2.0, 3.0]]
    """
    x, window = _checked(x, window, axis)
    check_elements("the trajectory matrix", window * (x.shape[-1] - window + 1), "use a shorter window")
    return in_place_of_time(detached(_hankelize, x, window), axis, axes=2)


def diagonal_average(matrix: ArrayLike, *, axis: int = -1) -> Array:
    """Undo `hankelize`, from `[..., rows, columns]` to `[..., rows + columns - 1]`.

    Args:
        matrix: Real matrices.
        axis: The time axis of the result, which is the `axis` that `hankelize` was given.

    Returns:
        At each time t, the mean of `matrix[..., i, j]` over i + j = t.

    >>> diagonal_average([[0, 1], [3, 4]]).tolist()
    [0.0, 2.0, 4.0]
    """
    matrix = as_signal(time_last(matrix, axis, "matrix", axes=2), "matrix")
    if matrix.ndim < 2 or matrix.shape[-2] == 0:
        raise ArgumentError(f"matrix must be [..., rows, columns] with at least one row, got {matrix.shape}")
    return in_place_of_time(detached(_diagonal_average, matrix), axis)


_hankelize = jax.jit(trajectory.matrix, static_argnums=1)
_diagonal_average = jax.jit(trajectory.average)


def _checked(x: ArrayLike, window: int, axis: int, solver: str = "structured") -> tuple[Array, int]:
    x = as_signal(time_last(x, axis))
    window = as_integer("window", window, 1, x.shape[-1], "the length of the signal")
    check_choice("solver", solver, SOLVERS)
    if solver == "svd":
        # X, its right singular vectors, the projection and their copies are all held, in float64.
        count = 8 * window * (x.shape[-1] - window + 1)
        check_elements('solver="svd"', count, "use the default solver")
    return x, window


def _solvable_side(x: Array, window: int, count: int) -> int:
    """X and its transpose have the same components, so a window above half the length has a shorter twin."""
    side = min(window, x.shape[-1] - window + 1)
    fits = krylov.suits(side, count) and side * krylov.basis_size(count) <= MAX_DENSE_WINDOW**2
    if side > MAX_DENSE_WINDOW and not fits:
        raise ArgumentError(
            f"window {window} is too long for {min(side, count)} components; "
            f"ask for fewer, or use a window of at most {MAX_DENSE_WINDOW}"
        )
    return side


def _as_groups(groups: Iterable[Iterable[int] | int], window: int, length: int) -> Groups:
    check_static("groups", groups)
    members = [group if np.iterable(group) else [group] for group in groups] if np.iterable(groups) else []
    indices = tuple(tuple(as_integer("an index in groups", i, 0, window - 1) for i in g) for g in members)
    if not indices or not all(0 < len(group) == len(set(group)) for group in indices):
        raise ArgumentError(
            f"groups must be lists of distinct component indices, such as [[0, 1], [2]], got {shown(groups)}"
        )
    check_elements("the components of one signal", len(indices) * length, "use fewer groups")
    return indices


def _nanoseconds(length: int, window: int, **_: object) -> float:
    return 15 * length + 30 * window**2


@row_wise(_nanoseconds)
def _ssa(x: Array, *, window: int, rank: int, solver: str) -> Array:
    return _components(x, window=window, groups=(tuple(range(rank)),), solver=solver)[..., 0, :]


@row_wise(_nanoseconds)
def _ssa_by_rule(x: Array, *, window: int, rule: Rule, solver: str) -> Array:
    """A rule reads the whole spectrum, so every vector is found, and those left out are set to zero."""
    groups, members = (tuple(range(window)),), np.ones((1, window), bool)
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
def _components(x: Array, *, window: int, groups: Groups, solver: str) -> Array:
    route = _route(x, window, groups, solver)

    def kernel(rows: Array, scale: Array) -> Array:
        parts = _decompose(rows, window, groups, route, x.dtype)
        return scale[..., None].astype(parts.dtype) * parts

    return map_in_float64(kernel, x, _row_bytes(x.shape[-1], window, groups, route))


@row_wise(_nanoseconds)
def _spectrum(x: Array, *, window: int) -> Array:
    def kernel(rows: Array, scale: Array) -> Array:
        energies = each_matrix(jnp.linalg.eigvalsh, trajectory.lag_covariance(rows, window))[:, ::-1]
        return scale * jnp.where(energies > 0, _root_or_one(energies), 0)

    length = x.shape[-1]
    held = length + max(5 * length, 5 * window**2 // 2)
    return map_in_float64(kernel, x, RowBytes(8 * (window**2 + length), 8 * held, 24 * held))


@row_wise(_nanoseconds)
def _w_correlation(x: Array, *, window: int, groups: Groups) -> Array:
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


def _count(window: int, groups: Groups) -> int:
    """How many leading vectors the groups need."""
    return min(window, 1 + max(map(max, groups)))


def _route(x: Array, window: int, groups: Groups, solver: str) -> Route:
    """How to decompose these signals. "projector" is "dense" with the reconstruction in the input's type."""
    if solver == "svd":
        return "svd"
    signals = math.prod(size for size in x.shape[:-1] if isinstance(size, int))  # not a symbolic batch
    if krylov.suits(window, _count(window, groups)) and backend.lanczos_is_faster(window, signals):
        return "lanczos"
    # Many projectors of a long window would outweigh the covariance and the result.
    projectors_are_small = len(groups) * window**2 <= 2 * (window**2 + len(groups) * x.shape[-1])
    return "projector" if projectors_are_small and not backend.on_cpu() else "dense"


def _row_bytes(length: int, window: int, groups: Groups, route: Route) -> RowBytes:
    count, parts = _count(window, groups), len(groups)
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
    count = _count(window, groups)
    members = np.array([np.isin(np.arange(count), group) for group in groups])
    labels = tuple(np.unique(members, axis=1, return_inverse=True)[1].ravel().tolist())
    if route == "svd":
        return _by_svd(rows, window, members, labels)
    if route == "lanczos":
        product = trajectory.covariance_product(rows, window)
        basis = krylov.leading_eigenvectors(product, window, labels, krylov.TOLERANCES[dtype.name])
    else:
        basis = leading_eigenvectors(trajectory.lag_covariance(rows, window), labels)
    return _reconstruct(rows, basis, members, route, dtype)


def _reconstruct(rows: Array, basis: Array, members: np.ndarray, route: Route, dtype: np.dtype) -> Array:
    if route == "projector":
        return trajectory.project(rows.astype(dtype), basis.astype(dtype), members)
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
