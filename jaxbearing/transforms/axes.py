"""The `axis` of every transform: the axes that a transform makes take the place of the time axis."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbearing.transforms.arguments import as_array, as_integer
from jaxbearing.transforms.forking import refuse_if_forked


def time_last(x: Any, axis: Any, name: str = "x", *, axes: int = 1) -> Any:
    """Move the time axis to the end, or the `axes` neighbouring axes that a transform put in its place."""
    refuse_if_forked()
    if type(axis) is int and axis == -1:
        return x
    x = as_array(x, name)
    if x.ndim < axes:  # The caller refuses this shape.
        return x
    signal_rank = x.ndim - axes + 1
    first = (
        as_integer("axis", axis, -signal_rank, signal_rank - 1, f"{name} has shape {x.shape}") % signal_rank
    )
    move: Any = np.moveaxis if isinstance(x, np.ndarray) else jnp.moveaxis
    return move(x, range(first, first + axes), range(-axes, 0))


def in_place_of_time(result: Array, axis: int, *, axes: int = 1) -> Array:
    """Move the last `axes` axes of a result to where the time axis was. `time_last` has checked `axis`."""
    if type(axis) is int and axis == -1:
        return result
    first = int(axis) % (result.ndim - axes + 1)
    return jnp.moveaxis(result, range(-axes, 0), range(first, first + axes))
