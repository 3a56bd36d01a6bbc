"""Which SSA components to keep, chosen for each signal from its own singular spectrum."""

import math
from typing import Literal

import jax.numpy as jnp
from jax import Array

Rule = float | Literal["auto"]  # a share of the energy, or the components above the noise


def kept_components(rule: Rule, length: int, energies: Array) -> Array:
    """Whether to keep each component, from the squared singular values `[rows, window]`, largest first."""
    remaining = jnp.cumsum(energies[:, ::-1], axis=1)[:, ::-1]  # in each component and all weaker ones
    if rule != "auto":
        return remaining > (1 - rule) * remaining[:, :1]
    window = energies.shape[1]
    index = jnp.arange(window, dtype=energies.dtype)[None]
    noise_level = remaining / (window - index)
    is_noise = energies <= white_noise_peak(window, length) * noise_level
    first_noise = jnp.where(is_noise, index, window).min(axis=1, keepdims=True)
    return index < first_noise


def white_noise_peak(window: int, length: int) -> float:
    """The ratio of the largest energy to the mean, which white noise passes in about 1% of signals.

    This is the upper edge of the Marchenko-Pastur law, widened by ln(window) for a Hankel matrix.
    """
    return (1 + math.sqrt(window * math.log(window) / length)) ** 2
