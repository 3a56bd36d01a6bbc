"""The short-time Fourier transform and its modulus."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.fft import next_fast_len

from jaxbearing import backend
from jaxbearing.transforms.arguments import MAX_SAMPLES, as_integer, as_signal, check_choice, check_elements
from jaxbearing.transforms.chunking import Kernel, RowBytes, map_chunks
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.frames import frames

# Each taper is the sum over k of a[k] cos(2 pi k n / size).
TAPERS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08), "boxcar": (1.0,)}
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
    count = (x.shape[-1] - size) // hop + 1
    check_elements("the transform of one signal", count * (size // 2 + 1), "raise hop or split the signal")
    return _transform(x, size=size, hop=hop, taper=taper, modulus=modulus)


@row_wise(lambda length, size, hop, **_: 1.6 * length * size / hop)
def _transform(x: Array, *, size: int, hop: int, taper: str, modulus: bool) -> Array:
    angles = 2 * np.pi * np.arange(size) / size
    weights = np.sum([a * np.cos(k * angles) for k, a in enumerate(TAPERS[taper])], axis=0)
    is_short, suits_fft = size <= SHORT_SIZE, next_fast_len(size) == size

    def kernel(rows: Array) -> Array:
        framed = frames(rows, size, hop)
        if is_short and not suits_fft and backend.on_cpu():  # There, the defining sum is quicker.
            waves = weights[:, None] * np.exp(-1j * np.outer(angles, np.arange(size // 2 + 1)))
            sums = jnp.dot(framed, np.c_[waves.real, waves.imag].astype(rows.dtype), precision="highest")
            spectra = jax.lax.complex(*jnp.split(sums, 2, axis=2))
        else:
            spectra = jnp.fft.rfft(framed * jnp.asarray(weights, rows.dtype)[None, None])
        return (jnp.abs(spectra) if modulus else spectra).mT

    count = (x.shape[-1] - size) // hop + 1
    held = 9 * size + 16  # for a frame and its spectrum, on an accelerator
    if backend.on_cpu():
        per_segment = max(1, backend.CPU_STFT_SEGMENT // size)
    else:
        per_segment = max(1, backend.chunk_bytes() // (32 * max(held, 4 * hop)))
    if count > 16 * per_segment:
        return _by_segments(kernel, x, size, hop, per_segment, held)
    # Short FFTs are so quick that sharing them out costs more than it saves, so their chunks stay small.
    sample_bytes = backend.CPU_CHUNK_BYTES // THREADED_SAMPLES + 1 if is_short and suits_fft else 8
    signal_bytes = held * count + 4 * x.shape[-1]
    return map_chunks(
        kernel, x, row_bytes=RowBytes(sample_bytes * size * count, signal_bytes, 2 * signal_bytes)
    )


def _by_segments(kernel: Kernel, x: Array, size: int, hop: int, per_segment: int, held: int) -> Array:
    """Cut signals too long for one chunk into overlapping segments, which then go as short signals do."""
    count = (x.shape[-1] - size) // hop + 1
    # The segments of one chunk leave three quarters of the memory for the signal's result.
    segment_bytes = RowBytes(8 * size * per_segment, 4 * held * per_segment, 8 * held * per_segment)

    def of_signals(rows: Array) -> Array:
        padded = jnp.pad(rows, ((0, 0), (0, -count % per_segment * hop)))
        segments = frames(padded, size + (per_segment - 1) * hop, per_segment * hop)
        parts = map_chunks(kernel, segments, row_bytes=segment_bytes)
        return jax.lax.collapse(parts.swapaxes(1, 2), 2)[..., :count]

    # A CPU takes all the signals, since the inner loop keeps its work in cache. An accelerator takes one.
    return map_chunks(of_signals, x, row_bytes=RowBytes(1, backend.chunk_bytes(), backend.chunk_bytes()))
