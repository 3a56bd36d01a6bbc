"""The checks that the public layers and networks apply to their arguments and inputs."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.errors import ArgumentError, shown


def as_size(name: str, value: Any) -> int:
    """Return a whole number from 1."""
    if not _is_size(value):
        raise ArgumentError(f"{name} must be a whole number from 1, got {shown(value)}")
    return int(value)


def as_sizes(name: str, values: Any, count: int | None = None) -> tuple[int, ...]:
    """Return a list of whole numbers from 1, which has `count` of them or by default any number."""
    sizes = values.tolist() if isinstance(values, np.ndarray) else values
    is_list = isinstance(sizes, Sequence) and len(sizes) > 0 and count in (None, len(sizes))
    if not is_list or not all(map(_is_size, sizes)):
        numbers = {None: "whole numbers", 1: "1 whole number"}.get(count, f"{count} whole numbers")
        raise ArgumentError(f"{name} must be a list of {numbers} from 1, got {shown(values)}")
    return tuple(map(int, sizes))


def as_repeated_sizes(name: str, values: Any, count: int) -> tuple[int, ...]:
    """Return `count` sizes, from as many or from one that serves for all."""
    return as_sizes(name, values, count) if np.iterable(values) else (as_size(name, values),) * count


def check_options(dtype: Any, rngs: Any) -> None:
    try:
        is_float = dtype is None or jnp.issubdtype(jnp.dtype(dtype), jnp.inexact)
    except TypeError:
        is_float = False
    if not is_float:
        raise ArgumentError(f"dtype must be None or a floating type, such as bfloat16, got {shown(dtype)}")
    if not isinstance(rngs, nnx.Rngs):
        raise ArgumentError(f"rngs must be an nnx.Rngs, such as nnx.Rngs(0), got {shown(rngs)}")


def as_input(module: nnx.Module, x: Any, *axes: int | str, least: int = 1) -> Array:
    """Return the input of a module, whose shape must be `axes`.

    Args:
        module: Whose class the error names.
        x: An array.
        axes: The size of each axis, or its name where it may have any. The first is "batch", or "..." for
            any number of batch axes.
        least: The least size of the other named axes.
    """
    if not isinstance(x, Array | np.ndarray) or not (jnp.issubdtype(x.dtype, jnp.number) or x.dtype == bool):
        raise ArgumentError(f"{_expectation(module, axes)}, got {shown(x)}")
    batch, *others = axes
    has_rank = x.ndim >= len(others) if batch == "..." else x.ndim == len(axes)
    sizes = list(zip(others, x.shape[-len(others) :], strict=False))
    if not has_rank or any(isinstance(axis, int) and size != axis for axis, size in sizes):
        raise ArgumentError(f"{_expectation(module, axes)}, got shape {x.shape}")
    for axis, size in sizes:
        if isinstance(axis, str) and isinstance(size, int) and size < least:
            raise ArgumentError(f"{_expectation(module, axes)} with {axis} from {least}, got shape {x.shape}")
    return jnp.asarray(x)


def space_axes(count: int) -> tuple[str, ...]:
    """The names of the axes that a kernel slides along."""
    return {1: ("time",), 2: ("rows", "columns")}.get(count, ("space",) * count)


def _expectation(module: nnx.Module, axes: tuple) -> str:
    return f"{type(module).__name__} takes an array [{', '.join(map(str, axes))}]"


def _is_size(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
