"""Random variations of windows [batch, channel, time], from which a method makes its further draws."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

EQUALISER_BANDS = 8
SWAMPING_DB = (-40.0, -15.0)
NOISE_SLOPES = (0.5, 2.2)  # Power falls as 1 / f^slope: 1 is pink noise and 2 is brown.
NOISE_CORNERS = (2e-4, 5e-3)  # cycles per sample, below which that noise is flat
HUM_FREQUENCIES = (5e-4, 1.2e-2)  # cycles per sample, which is the mains at sample rates of 5 to 100 kHz
HUM_HARMONICS = 5
HUM_SHARE = 0.3  # of the windows that get low-frequency noise


def with_noise(windows: Array, key: Array, *, db: tuple[float, float], share: float = 1.0) -> Array:
    """White noise on a `share` of the windows, each channel's signal-to-noise ratio drawn from `db`."""
    level_key, noise_key, choice_key = jax.random.split(key, 3)
    level = _noise_level(windows, level_key, choice_key, db, share)
    return windows + level * jax.random.normal(noise_key, windows.shape, windows.dtype)


def low_frequency_noise(windows: Array, key: Array, *, db: tuple[float, float], share: float) -> Array:
    """Noise to add to a `share` of the windows: mains hum, or Gaussian noise from pink to brown."""
    level_key, noise_key, choice_key, kind_key = jax.random.split(key, 4)
    is_hum = jax.random.bernoulli(kind_key, HUM_SHARE, (len(windows), 1, 1))
    noise = jnp.where(is_hum, _hum(windows, noise_key), _coloured_noise(windows, noise_key))
    noise -= noise.mean(axis=-1, keepdims=True)  # as every window is centred
    return _noise_level(windows, level_key, choice_key, db, share) * noise


def _noise_level(
    windows: Array, level_key: Array, choice_key: Array, db: tuple[float, float], share: float
) -> Array:
    decibels = jax.random.uniform(level_key, (*windows.shape[:2], 1), windows.dtype, *db)
    level = jnp.std(windows, axis=-1, keepdims=True) * 10 ** (-decibels / 20)
    return level * jax.random.bernoulli(choice_key, float(share), (len(windows), 1, 1))


def _log_uniform(key: Array, like: Array, bounds: tuple[float, float]) -> Array:
    """One value for each window, `[batch, 1, 1]`."""
    return jnp.exp(jax.random.uniform(key, (len(like), 1, 1), like.dtype, *np.log(bounds)))


def _coloured_noise(like: Array, key: Array) -> Array:
    """Of unit variance. It is cut from a longer stretch, so that its two ends do not meet."""
    white_key, slope_key, corner_key = jax.random.split(key, 3)
    length = like.shape[-1]
    longer = length + length // 4
    white = jax.random.normal(white_key, (*like.shape[:2], longer), like.dtype)
    slopes = jax.random.uniform(slope_key, (len(like), 1, 1), like.dtype, *NOISE_SLOPES)
    frequencies = np.fft.rfftfreq(longer).astype(like.dtype)[None, None]
    power = jnp.maximum(frequencies, _log_uniform(corner_key, like, NOISE_CORNERS)) ** -slopes
    gains = jnp.sqrt(power / power.mean(axis=-1, keepdims=True))
    return jnp.fft.irfft(jnp.fft.rfft(white) * gains, longer)[..., :length]


def _hum(like: Array, key: Array) -> Array:
    """Of unit variance: a tone, whose harmonic k has a random amplitude of up to 1 / k."""
    frequency_key, amplitude_key, phase_key = jax.random.split(key, 3)
    shape = (*like.shape[:2], HUM_HARMONICS, 1)
    harmonics = np.arange(1, HUM_HARMONICS + 1, dtype=like.dtype)[None, None, :, None]
    amplitudes = jax.random.uniform(amplitude_key, shape, like.dtype) ** (harmonics > 1) / harmonics
    turns = (
        _log_uniform(frequency_key, like, HUM_FREQUENCIES)
        * np.arange(like.shape[-1], dtype=like.dtype)[None, None]
    )
    phases = harmonics * turns[:, :, None] + jax.random.uniform(phase_key, shape, like.dtype)
    tones = amplitudes * jnp.sin(2 * np.pi * phases)
    total = reduce(jnp.add, jnp.unstack(tones, axis=2))  # XLA's own sum of a short middle axis is slow.
    return total / jnp.sqrt((amplitudes**2).sum(axis=2) / 2)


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
    return jnp.where(chosen & jax.random.bernoulli(keys[2], float(share), each), broken, windows)
