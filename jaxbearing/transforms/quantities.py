"""Real-valued arguments, and arithmetic that holds at any amplitude."""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import check_static

SAMPLE_RATES = (1e-9, 1e12)
# Eigenvalues in float64 that are closer than this share of the trace differ by rounding only.
RESOLUTION = 2.0**-48


def as_numbers(name: str, values: Any, low: float, high: float, reason: str = "") -> np.ndarray:
    """Return static numbers from `low` to `high` as float64. `reason` says where the range comes from."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        check_static(name, values)
        array = np.asarray(None)
    if array.dtype.kind in "iuf":
        array = array.astype(np.float64)
        valid = (low <= array) & (array <= high)
        if valid.all():
            return array
        values = array[~valid][0].item()
    shown = " ".join(repr(values).split())
    because = f" ({reason})" if reason else ""
    raise ArgumentError(f"{name} must be from {low:.10g} to {high:.10g}{because}, got {shown:.60}")


def as_number(name: str, value: Any, low: float, high: float) -> float:
    """Return one static number from `low` to `high`."""
    if type(value) is float and low <= value <= high:
        return value
    array = as_numbers(name, value, low, high)
    if array.ndim:
        raise ArgumentError(f"{name} must be one number, got shape {array.shape}")
    return float(array)


def nan_outside(name: str, values: Any, low: Any, high: Any) -> Array:
    """Return traced numbers. Those out of range cannot be refused, so they and their gradients are NaN."""
    try:
        values = jnp.asarray(values)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be one array of numbers") from error
    if jnp.iscomplexobj(values):
        raise ArgumentError(f"{name} must hold real numbers, got dtype {values.dtype}")
    return values * jnp.where((low <= values) & (values <= high), 1.0, jnp.nan)


def as_rates(sample_rate: Any, x: Array) -> Any:
    """Return one sample rate, or one for each signal of `x[..., time]`. It may be traced."""
    rates: Any = sample_rate
    if type(rates) in (int, float):
        rates = _on_device(rates, x.dtype)
    elif not isinstance(rates, jax.core.Tracer):
        rates = as_numbers("sample_rate", rates, *SAMPLE_RATES).astype(x.dtype)
    if rates.shape not in ((), x.shape[:-1]):
        raise ArgumentError(f"sample_rate must have shape () or {x.shape[:-1]}, got shape {rates.shape}")
    return rates


@lru_cache(maxsize=64)
def _on_device(sample_rate: float, dtype: np.dtype) -> Array:
    """Checking and copying one number would take a third of the time of one window."""
    with jax.ensure_compile_time_eval():
        return jnp.asarray(as_number("sample_rate", sample_rate, *SAMPLE_RATES), dtype)


def peak_of(x: Array) -> Array:
    """A divisor `[..., 1]` that brings signals near 1, where their powers neither overflow nor vanish."""
    peak = jnp.abs(lax.stop_gradient(x)).max(axis=-1, keepdims=True)
    # XLA may multiply by the reciprocal, which must not underflow.
    return jnp.where(peak == 0, 1, jnp.minimum(peak, 0.125 * jnp.finfo(x.dtype).max))


def over_deviation(x: Array) -> Array:
    """Each signal in units of its standard deviation. A constant one stays as it is."""
    deviation = jnp.std(x, axis=-1, keepdims=True)
    return x / jnp.where(deviation > 0, deviation, 1)


def kurtosis(x: Array) -> Array:
    """`[..., 1]` for centred signals: 3 for Gaussian noise, 1.5 for a sine, and 0 for silence."""
    return (over_deviation(x) ** 4).mean(axis=-1, keepdims=True)


def safe_sqrt(x: Array) -> Array:
    """The square root, with a value and a gradient of zero where `x` is not above zero."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))
