"""Singular spectrum analysis: embed, decompose, group and average (Golyandina and Zhigljavsky, 2013)."""

from collections.abc import Iterable
from typing import Any, Literal

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.errors import ArgumentError, shown
from jaxbearing.transforms import decomposition, krylov, trajectory
from jaxbearing.transforms.arguments import (
    as_integer,
    as_signal,
    check_choice,
    check_elements,
    check_static,
)
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.decomposition import Groups
from jaxbearing.transforms.dispatch import detached
from jaxbearing.transforms.grouping import Rule

MAX_DENSE_WINDOW = 8192
SOLVERS = ("structured", "svd")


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
        kept = decomposition.keep_leading(x, window=_solvable_side(x, window, rank), rank=rank, solver=solver)
    else:
        kept = decomposition.keep_by_rule(
            x, window=_solvable_side(x, window, window), rule=rank, solver=solver
        )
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
    side = _solvable_side(x, window, decomposition.vectors_needed(window, indices))
    parts = decomposition.components(x, window=side, groups=indices, solver=solver)
    return in_place_of_time(parts, axis, axes=2)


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
    values = decomposition.singular_values(x, window=_solvable_side(x, window, window))
    return in_place_of_time(values, axis)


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
    side = _solvable_side(x, window, decomposition.vectors_needed(window, indices))
    return in_place_of_time(decomposition.w_correlation(x, window=side, groups=indices), axis, axes=2)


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


def _as_group(group: Any) -> Iterable:
    return [group] if type(group) is int or not np.iterable(group) else group  # The first test is quicker.


def _as_groups(groups: Iterable[Iterable[int] | int], window: int, length: int) -> Groups:
    check_static("groups", groups)
    members = list(map(_as_group, groups)) if np.iterable(groups) else []
    indices = tuple(tuple(as_integer("an index in groups", i, 0, window - 1) for i in g) for g in members)
    if not indices or not all(0 < len(group) == len(set(group)) for group in indices):
        raise ArgumentError(
            f"groups must be lists of distinct component indices, such as [[0, 1], [2]], got {shown(groups)}"
        )
    check_elements("the components of one signal", len(indices) * length, "use fewer groups")
    return indices
