"""The tapers of the short-time Fourier transform and its inverse."""

from typing import Any

import numpy as np
from jax import Array

from jaxbearing.errors import ArgumentError, shown
from jaxbearing.transforms.arguments import as_array, as_signal, check_choice

# Each taper is the sum over k of a[k] cos(2 pi k n / size).
TAPERS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08), "boxcar": (1.0,)}


def named_taper(name: str, size: int) -> np.ndarray:
    """The periodic taper, in float64."""
    check_choice("taper", name, TAPERS)
    angles = 2 * np.pi * np.arange(size) / size
    return np.sum([a * np.cos(k * angles) for k, a in enumerate(TAPERS[name])], axis=0)


def as_taper(taper: Any, size: int, dtype: np.dtype) -> Array:
    """Return a taper that is given as an array, which may be traced, as `size` numbers of type `dtype`."""
    weights = as_array(taper, "taper")
    if weights.shape != (size,):
        found = f"shape {weights.shape}" if weights.ndim else shown(taper)
        raise ArgumentError(f"taper must be one of {', '.join(TAPERS)} or {size} numbers, got {found}")
    weights = as_signal(weights, "taper")
    if isinstance(weights, np.ndarray) and not np.isfinite(weights).all():
        raise ArgumentError("taper must hold finite numbers, got NaN or infinity")
    return weights.astype(dtype)  # NumPy copies, so the caller may refill its own array.
