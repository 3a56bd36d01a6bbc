"""The short-time Fourier transform and its modulus."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.fft import next_fast_len

from jaxbearing import backend
from jaxbearing.transforms.arguments import MAX_SAMPLES, as_integer, as_signal, check_choice, check_elements
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import Kernel, RowBytes, for_each_signal, map_chunks
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.frames import frames
from jaxbearing.transforms.tapers import TAPERS, as_taper, named_taper

SHORT_SIZE = 128
THREADED_SAMPLES = 2**15  # From this many, XLA shares an FFT out among threads.


def stft(x: ArrayLike, *, size: int, hop: int, taper: str | ArrayLike = "hann", axis: int = -1) -> Array:
    """Take the short-time Fourier transform, from `[..., time]` to complex `[..., size // 2 + 1, frame]`.

        S[k, m] = sum over n < size of taper[n] x[m hop + n] exp(-2 pi i k n / size)

    Args:
        x: Real signals.
        size: The samples in a frame.
        hop: The samples from one frame to the next.
        taper: The periodic "hann", "hamming", "blackman" or "boxcar", or an array of `size` numbers, which
            may be traced and so learned.
        axis: The time axis of `x`. The bins and the frames take its place.

    Returns:
        The spectra of (time - size) // hop + 1 frames. Nothing is padded or scaled.

    >>> stft(np.ones(2048), size=128, hop=32).shape
    (65, 61)
    """
    return _checked(x, size, hop, taper, axis, modulus=False)


def spectrogram(
    x: ArrayLike, *, size: int, hop: int, taper: str | ArrayLike = "hann", axis: int = -1
) -> Array:
    """Take the modulus of `stft`, from `[..., time]` to `[..., size // 2 + 1, frame]`.

    Args:
        x: Real signals.
        size: The samples in a frame.
        hop: The samples from one frame to the next.
        taper: A name or an array, as for `stft`.
        axis: The time axis of `x`. The bins and the frames take its place.

    Returns:
        |S[k, m]|. Its derivative is zero where its value is.

    >>> int(spectrogram(np.cos(np.pi / 4 * np.arange(64)), size=64, hop=1).argmax())
    8
    """
    return _checked(x, size, hop, taper, axis, modulus=True)


def _checked(x: ArrayLike, size: int, hop: int, taper: str | ArrayLike, axis: int, *, modulus: bool) -> Array:
    x = as_signal(time_last(x, axis), min_samples=2)
    size = as_integer("size", size, 2, x.shape[-1], "the length of the signal")
    hop = as_integer("hop", hop, 1, MAX_SAMPLES)
    count = (x.shape[-1] - size) // hop + 1
    check_elements("the transform of one signal", count * (size // 2 + 1), "raise hop or split the signal")
    if isinstance(taper, str):
        check_choice("taper", taper, TAPERS)
        result = _transform(x, size=size, hop=hop, name=taper, modulus=modulus)
    else:
        result = _transform(
            x, as_taper(taper, size, x.dtype), size=size, hop=hop, name="boxcar", modulus=modulus
        )
    return in_place_of_time(result, axis, axes=2)


@row_wise(lambda length, size, hop, **_: 1.6 * length * size / hop)
def _transform(x: Array, *taper: Array, size: int, hop: int, name: str, modulus: bool) -> Array:
    """The frames are multiplied by the named taper, and by the array `taper` if there is one."""
    angles, weights = 2 * np.pi * np.arange(size) / size, named_taper(name, size)
    is_short, suits_fft = size <= SHORT_SIZE, next_fast_len(size) == size

    def kernel(rows: Array, taper: Array | None = None) -> Array:
        framed = frames(rows, size, hop)
        if taper is not None:
            # Repeating the taper first gives its gradient a sum that is ten times as quick on a CPU.
            framed *= jnp.broadcast_to(taper, framed.shape[1:])[None]
        if is_short and not suits_fft and backend.on_cpu():  # There, the defining sum is quicker.
            waves = weights[:, None] * np.exp(-1j * np.outer(angles, np.arange(size // 2 + 1)))
            sums = jnp.dot(framed, np.c_[waves.real, waves.imag].astype(rows.dtype), precision="highest")
            spectra = jax.lax.complex(*jnp.split(sums, 2, axis=2))
        else:
            spectra = jnp.fft.rfft(framed * jnp.asarray(weights, rows.dtype)[None, None])
        absolute = _modulus if backend.on_cpu() else jnp.abs
        return (absolute(spectra) if modulus else spectra).mT

    count = (x.shape[-1] - size) // hop + 1
    held = 9 * size + 16  # for a frame and its spectrum, on an accelerator
    if backend.on_cpu():
        per_segment = max(1, backend.CPU_STFT_SEGMENT // size)
    else:
        per_segment = max(1, backend.chunk_bytes() // (32 * max(held, 4 * hop)))
    if count > 16 * per_segment:
        return _by_segments(kernel, x, taper, size, hop, per_segment, held)
    # Short FFTs are so quick that sharing them out costs more than it saves, so their chunks stay small.
    sample_bytes = backend.CPU_CHUNK_BYTES // THREADED_SAMPLES + 1 if is_short and suits_fft else 8
    signal_bytes = held * count + 4 * x.shape[-1]
    row_bytes = RowBytes(sample_bytes * size * count, signal_bytes, 2 * signal_bytes)
    return map_chunks(kernel, x, shared=taper, row_bytes=row_bytes)


@jax.custom_jvp
def _modulus(z: Array) -> Array:
    """`jnp.abs`, whose own derivative takes a CPU longer than the FFT."""
    return jnp.abs(z)


@_modulus.defjvp
def _perturb_modulus(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (z,), (change,) = primals, tangents
    modulus = _modulus(z)
    divisor = jnp.where(modulus == 0, 1, modulus)
    return modulus, z.real / divisor * change.real + z.imag / divisor * change.imag


def _by_segments(
    kernel: Kernel, x: Array, taper: tuple, size: int, hop: int, per_segment: int, held: int
) -> Array:
    """Cut signals too long for one chunk into overlapping segments, which then go as short signals do."""
    count = (x.shape[-1] - size) // hop + 1
    # The segments of one chunk leave three quarters of the memory for the signal's result.
    segment_bytes = RowBytes(8 * size * per_segment, 4 * held * per_segment, 8 * held * per_segment)

    def of_signals(rows: Array, *taper: Array) -> Array:
        padded = jnp.pad(rows, ((0, 0), (0, -count % per_segment * hop)))
        segments = frames(padded, size + (per_segment - 1) * hop, per_segment * hop)
        tapers = tuple(for_each_signal(weights, segments) for weights in taper)
        parts = map_chunks(kernel, segments, shared=tapers, row_bytes=segment_bytes)
        return jax.lax.collapse(parts.swapaxes(1, 2), 2)[..., :count]

    # A CPU takes all the signals, since the inner loop keeps its work in cache. An accelerator takes one.
    row_bytes = RowBytes(1, backend.chunk_bytes(), backend.chunk_bytes())
    return map_chunks(of_signals, x, shared=taper, row_bytes=row_bytes)
