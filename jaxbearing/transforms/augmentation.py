"""Random variations of windows [batch, channel, time], from which a method makes its further draws."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

EQUALISER_BANDS = 8
SWAMPING_DB = (-40.0, -15.0)


def with_noise(windows: Array, key: Array, *, db: tuple[float, float], share: float = 1.0) -> Array:
    """White noise on a `share` of the windows, each channel's signal-to-noise ratio drawn from `db`."""
    level_key, noise_key, choice_key = jax.random.split(key, 3)
    decibels = jax.random.uniform(level_key, (*windows.shape[:2], 1), windows.dtype, *db)
    level = jnp.std(windows, axis=-1, keepdims=True) * 10 ** (-decibels / 20)
    level *= jax.random.bernoulli(choice_key, share, (len(windows), 1, 1))
    return windows + level * jax.random.normal(noise_key, windows.shape, windows.dtype)


def shifted(windows: Array, key: Array) -> Array:
    """Each rolled round by a random amount, so that a network cannot learn where the impacts fell."""
    shifts = jax.random.randint(key, windows.shape[:1], 0, windows.shape[-1])
    return jax.vmap(partial(jnp.roll, axis=-1))(windows, shifts)


def equalised(windows: Array, key: Array, *, db: float) -> Array:
    """Smooth random gains along the band, with a standard deviation of `db`, as another load would give."""
    spectrum = jnp.fft.rfft(windows)
    places = np.linspace(0, EQUALISER_BANDS - 1, spectrum.shape[-1])
    triangles = np.maximum(0, 1 - np.abs(places - np.arange(EQUALISER_BANDS)[:, None])).astype(windows.dtype)
    decibels = db * jax.random.normal(key, (*windows.shape[:2], EQUALISER_BANDS), windows.dtype) @ triangles
    return jnp.fft.irfft(spectrum * 10 ** (decibels / 20), windows.shape[-1])


def with_failures(windows: Array, key: Array, *, share: float) -> Array:
    """In a `share` of the windows, one channel reads zero or is swamped by noise."""
    noise_key, *keys = jax.random.split(key, 4)
    each, channels = (len(windows), 1, 1), windows.shape[1]
    broken = with_noise(windows, noise_key, db=SWAMPING_DB) * jax.random.bernoulli(keys[0], 0.5, each)
    chosen = jax.random.randint(keys[1], each, 0, channels) == jnp.arange(channels)[None, :, None]
    return jnp.where(chosen & jax.random.bernoulli(keys[2], share, each), broken, windows)
