"""The short-time Fourier transform and its modulus."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import MAX_SAMPLES, as_integer, as_signal, check_elements
from jaxbearing.transforms.chunking import map_chunks

# Each taper is the sum over k of a[k] cos(2 pi k n / size).
TAPERS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08), "boxcar": (1.0,)}


def stft(x: ArrayLike, *, size: int, hop: int, taper: str = "hann") -> Array:
    """Short-time Fourier transform, `[..., time]` to complex `[..., size // 2 + 1, frame]`."""
    return _transform(*_checked(x, size, hop, taper), False)


def spectrogram(x: ArrayLike, *, size: int, hop: int, taper: str = "hann") -> Array:
    """The modulus of `stft`."""
    return _transform(*_checked(x, size, hop, taper), True)


def _checked(x: ArrayLike, size: int, hop: int, taper: str) -> tuple[Array, int, int, str]:
    x = as_signal(x, min_samples=2)
    size = as_integer("size", size, 2, x.shape[-1], "the length of the signal")
    hop = as_integer("hop", hop, 1, MAX_SAMPLES)
    if not isinstance(taper, str) or taper not in TAPERS:
        raise ArgumentError(f"taper must be one of {', '.join(TAPERS)}, got {taper!r:.40}")
    frames = (x.shape[-1] - size) // hop + 1
    check_elements("the transform of one signal", frames * (size // 2 + 1), "raise hop or split the signal")
    return x, size, hop, taper


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _transform(x: Array, size: int, hop: int, taper: str, modulus: bool) -> Array:
    frames = (x.shape[-1] - size) // hop + 1
    weights = sum(a * np.cos(2 * np.pi * k * np.arange(size) / size) for k, a in enumerate(TAPERS[taper]))

    def kernel(rows: Array) -> Array:
        framed = rows[:, hop * jnp.arange(frames)[:, None] + jnp.arange(size)[None]]
        spectra = jnp.fft.rfft(framed * jnp.asarray(weights, rows.dtype)[None, None]).mT
        return jnp.abs(spectra) if modulus else spectra

    return map_chunks(kernel, x, row_bytes=12 * frames * size)
