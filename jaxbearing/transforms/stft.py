"""The short-time Fourier transform and its modulus."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.fft import next_fast_len

from jaxbearing.transforms.arguments import MAX_SAMPLES, as_integer, as_signal, check_choice, check_elements
from jaxbearing.transforms.chunking import CPU_CHUNK_BYTES, map_chunks
from jaxbearing.transforms.cpu.threads import row_wise

# Each taper is the sum over k of a[k] cos(2 pi k n / size).
TAPERS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08), "boxcar": (1.0,)}
SEGMENT_SAMPLES = 2**14  # in the frames of one segment of a long signal
SHORT_SIZE = 128
THREADED_SAMPLES = 2**15  # From this many, XLA shares an FFT out among threads.


def stft(x: ArrayLike, *, size: int, hop: int, taper: str = "hann") -> Array:
    """Short-time Fourier transform, `[..., time]` to complex `[..., size // 2 + 1, frame]`.

    S[k, m] is the sum over n < size of taper[n] x[m hop + n] exp(-2 pi i k n / size). The taper is periodic.
    Nothing is padded or scaled, so there are (time - size) // hop + 1 frames.

    >>> stft(np.ones(2048), size=128, hop=32).shape
    (65, 61)
    """
    return _checked(x, size, hop, taper, modulus=False)


def spectrogram(x: ArrayLike, *, size: int, hop: int, taper: str = "hann") -> Array:
    """The modulus of `stft`, `[..., size // 2 + 1, frame]`. Its gradient is zero where the modulus is.

    >>> int(spectrogram(np.cos(np.pi / 4 * np.arange(64)), size=64, hop=1).argmax())
    8
    """
    return _checked(x, size, hop, taper, modulus=True)


def _checked(x: ArrayLike, size: int, hop: int, taper: str, *, modulus: bool) -> Array:
    x = as_signal(x, min_samples=2)
    size = as_integer("size", size, 2, x.shape[-1], "the length of the signal")
    hop = as_integer("hop", hop, 1, MAX_SAMPLES)
    check_choice("taper", taper, TAPERS)
    frames = (x.shape[-1] - size) // hop + 1
    check_elements("the transform of one signal", frames * (size // 2 + 1), "raise hop or split the signal")
    return _transform(x, size=size, hop=hop, taper=taper, modulus=modulus)


@row_wise(lambda length, size, hop, **_: 1.6 * length * size / hop)
def _transform(x: Array, *, size: int, hop: int, taper: str, modulus: bool) -> Array:
    angles = 2 * np.pi * np.arange(size) / size
    weights = np.sum([a * np.cos(k * angles) for k, a in enumerate(TAPERS[taper])], axis=0)
    is_short, suits_fft = size <= SHORT_SIZE, next_fast_len(size) == size

    def kernel(rows: Array) -> Array:
        frames = _frames(rows, size, hop)
        if is_short and not suits_fft:  # With a large prime factor, the defining sum is quicker.
            waves = weights[:, None] * np.exp(-1j * np.outer(angles, np.arange(size // 2 + 1)))
            sums = jnp.dot(frames, np.c_[waves.real, waves.imag].astype(rows.dtype), precision="highest")
            spectra = jax.lax.complex(*jnp.split(sums, 2, axis=2))
        else:
            spectra = jnp.fft.rfft(frames * jnp.asarray(weights, rows.dtype)[None, None])
        return (jnp.abs(spectra) if modulus else spectra).mT

    count = (x.shape[-1] - size) // hop + 1
    per_segment = max(1, SEGMENT_SAMPLES // size)
    if count <= 16 * per_segment:
        # Short FFTs are so quick that sharing them out costs more than it saves, so their chunks stay small.
        sample_bytes = CPU_CHUNK_BYTES // THREADED_SAMPLES + 1 if is_short and suits_fft else 8
        return map_chunks(kernel, x, row_bytes=sample_bytes * size * count)
    # A long signal is cut into overlapping segments, which then stay in cache as short signals do.
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -count % per_segment * hop)])
    segments = _frames(padded, size + (per_segment - 1) * hop, per_segment * hop)
    parts = map_chunks(kernel, segments, row_bytes=8 * size * per_segment)
    return jax.lax.collapse(parts.swapaxes(-3, -2), -2)[..., :count]


def _frames(x: Array, size: int, hop: int) -> Array:
    """`[..., time]` to `[..., frame, size]`. Gathering whole slices is faster than gathering samples."""
    starts = hop * jnp.arange((x.shape[-1] - size) // hop + 1, dtype=jnp.int32)
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(x, start, size, -1), out_axes=-2)(starts)
