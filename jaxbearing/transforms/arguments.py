"""The coercion and checks that every transform applies to its arguments, before it enters `jit`."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbearing.errors import ArgumentError, shown
from jaxbearing.transforms.forking import refuse_if_forked

MAX_SAMPLES = 2**28
MAX_ELEMENTS = 2**30

_FLOAT32 = np.dtype(np.float32)


def as_signal(x: Any, name: str = "x", *, min_samples: int = 1) -> Array:
    """Return real signals `[..., time]` as float32, or as float64 if they are and the user has enabled it.

    A NumPy array stays one, since a jitted function takes it faster than `jnp.asarray` does.
    """
    refuse_if_forked()
    shape = x.shape if (type(x) is np.ndarray or isinstance(x, Array)) and x.dtype is _FLOAT32 else ()
    if shape and min_samples <= shape[-1] <= MAX_SAMPLES:  # The other checks take as long as one window.
        return x
    x = as_array(x, name)
    if x.dtype.kind not in "biuf" and not jnp.issubdtype(x.dtype, jnp.floating):
        raise ArgumentError(f"{name} must hold real numbers, got dtype {x.dtype}")
    if x.ndim == 0 or not min_samples <= x.shape[-1] <= MAX_SAMPLES:
        expected = f"{min_samples} to {MAX_SAMPLES} samples in each signal"
        raise ArgumentError(f"{name} must have {expected}, got shape {x.shape} as [..., time]")
    is_double = x.dtype.kind == "f" and x.dtype.itemsize >= 8
    dtype = jax.dtypes.canonicalize_dtype(np.float64) if is_double else np.float32
    if x.dtype == dtype:
        return x
    try:
        with np.errstate(over="raise"):
            return x.astype(dtype)
    except FloatingPointError as error:
        raise ArgumentError(f"{name} holds values too large for {np.dtype(dtype)}; rescale it") from error


def as_array(x: Any, name: str) -> Any:
    """Return a JAX array as it is, and anything else as a NumPy array."""
    if isinstance(x, Array):
        return x
    if np.ma.isMaskedArray(x) and np.ma.is_masked(x):
        raise ArgumentError(f"{name} has masked samples; fill them first")
    try:
        return np.asarray(x)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be one array, with signals of equal length") from error


def is_traced(value: Any) -> bool:
    """Whether a value is traced, or is a list that holds such a value."""
    if type(value) in (float, np.ndarray):
        return False
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def check_static(name: str, value: Any) -> None:
    """Refuse a traced value, or a list that holds one, where the value decides a shape or a constant."""
    if is_traced(value):
        raise ArgumentError(
            f"{name} must be a plain Python or NumPy value, got a traced one; "
            "under jit, close over it or list it in static_argnames"
        )


def as_integer(name: str, value: Any, low: int, high: int, reason: str = "") -> int:
    """Return a static integer from `low` to `high`. `reason` says where the range comes from."""
    if type(value) is int and low <= value <= high:
        return value
    check_static(name, value)
    if isinstance(value, Array | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        because = f" ({reason})" if reason else ""
        raise ArgumentError(f"{name} must be an integer from {low} to {high}{because}, got {shown(value)}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(choices)}, got {shown(value)}")


def check_elements(what: str, count: int, remedy: str) -> None:
    """Refuse an array for one signal that is too large to be meant."""
    if count > MAX_ELEMENTS:
        raise ArgumentError(f"{what} would hold {count} numbers, above the limit of {MAX_ELEMENTS}; {remedy}")
