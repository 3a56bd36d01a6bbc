"""The inverse of the short-time Fourier transform."""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import MAX_SAMPLES, as_array, as_integer, check_elements, is_traced
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.frames import overlap_add
from jaxbearing.transforms.quantities import peak_of
from jaxbearing.transforms.tapers import as_taper, named_taper

_ROUNDING_ERRORS = 8  # A sample that the tapers weight by less, against their peak, is lost to rounding.


def istft(
    spectra: ArrayLike, *, size: int, hop: int, taper: str | ArrayLike = "hann", axis: int = -1
) -> Array:
    """Invert `stft`, from complex `[..., size // 2 + 1, frame]` to `[..., (frame - 1) * hop + size]`.

    With w the taper, and y_m the inverse FFT of frame m,

        x[n] = sum_m w[n - m hop] y_m[n - m hop] / sum_m w[n - m hop]^2

    If the spectra were changed, this is the signal whose frames are nearest to them in least squares
    (Griffin and Lim 1984). A sample at either end that the taper hides, as Hann's does the first, is zero.

    Args:
        spectra: The result of `stft`.
        size: The samples in a frame.
        hop: The samples from one frame to the next. The tapers must overlap without gaps.
        taper: As for `stft`. A traced taper that leaves gaps gives NaN, in place of an error.
        axis: The time axis of the result, which is the `axis` that `stft` was given.

    Returns:
        The real signals, up to the end of the last frame.

    >>> from jaxbearing import stft
    >>> spectra = stft(np.arange(1, 9), size=4, hop=2)
    >>> istft(spectra, size=4, hop=2).round().tolist()
    [0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    """
    size = as_integer("size", size, 2, MAX_SAMPLES)
    hop = as_integer("hop", hop, 1, size, "the size, since a longer hop skips samples")
    spectra = _as_spectra(time_last(spectra, axis, "spectra", axes=2), size)
    bins, count = spectra.shape[-2:]
    check_elements("the transform of one signal", bins * count, "split it along its frames")
    dtype = np.finfo(spectra.dtype).dtype
    if isinstance(taper, str):
        weights = _named_weights(taper, size, hop, dtype)
    else:
        weights = _without_gaps(as_taper(taper, size, dtype), hop)
    flat = _flat(spectra) if isinstance(spectra, np.ndarray) else _flat_on_device(spectra)
    return in_place_of_time(_istft(flat, weights, size=size, hop=hop), axis)


def _flat(spectra: Any) -> Any:
    *leading, bins, count = spectra.shape
    return spectra.reshape(*leading, bins * count)


_flat_on_device = jax.jit(_flat)  # Outside `jit`, a reshape takes half as long as one window.


def _as_spectra(spectra: Any, size: int) -> Array:
    spectra, bins = as_array(spectra, "spectra"), size // 2 + 1
    if spectra.dtype.kind != "c":
        raise ArgumentError(f"spectra must be complex, as stft gives them, got dtype {spectra.dtype}")
    if spectra.ndim < 2 or spectra.shape[-2] != bins or spectra.shape[-1] == 0:
        raise ArgumentError(
            f"spectra must be [..., {bins}, frame] for size {size}, got shape {spectra.shape}"
        )
    dtype = jax.dtypes.canonicalize_dtype(np.complex128 if spectra.dtype.itemsize > 8 else np.complex64)
    return spectra if spectra.dtype == dtype else spectra.astype(dtype)


@lru_cache(maxsize=64)
def _named_weights(name: str, size: int, hop: int, dtype: np.dtype) -> Array:
    """Checking and copying a taper would take as long as one window."""
    with jax.ensure_compile_time_eval():
        return jnp.asarray(_without_gaps(named_taper(name, size).astype(dtype), hop))


def _without_gaps(taper: Any, hop: int) -> Any:
    """Refuse a taper whose copies, `hop` apart, hide some samples. A traced one becomes NaN."""
    xp: Any = jnp if is_traced(taper) else np
    weights = xp.abs(xp.asarray(taper))
    strongest = xp.pad(weights, (0, -len(taper) % hop)).reshape(-1, hop).max(axis=0)
    covers = strongest.min() > _least_weight(taper.dtype) * strongest.max()
    if xp is jnp:
        return taper * jnp.where(covers, 1, jnp.nan)
    if not covers and not np.isnan(weights).any():
        raise ArgumentError(f"the taper hides some samples from every frame at hop {hop}; use a shorter hop")
    return taper


def _least_weight(dtype: np.dtype) -> float:
    return _ROUNDING_ERRORS * float(np.finfo(dtype).eps)


@row_wise(lambda length, **_: 4 * length)
def _istft(spectra: Array, taper: Array, *, size: int, hop: int) -> Array:
    """Each signal's bins and frames come as one axis."""
    bins = size // 2 + 1
    count = spectra.shape[-1] // bins

    def kernel(rows: Array, taper: Array) -> Array:
        peak = peak_of(taper)
        weights = (taper / peak)[None, None]
        sums = _summed_frames(rows.reshape(-1, bins, count), weights, hop)
        squares = overlap_add(lax.broadcast_in_dim(weights**2, (1, count, size), (0, 1, 2)), hop)
        is_hidden = squares <= _least_weight(taper.dtype) ** 2
        return sums * (jnp.where(is_hidden, 0, 1 / jnp.where(is_hidden, 1, squares)) / peak[None])

    held = 8 * (size + 2) * count + 8 * (count * hop + size)
    return map_chunks(kernel, spectra, shared=(taper,), row_bytes=RowBytes(8 * size * count, held, 2 * held))


def _summed_frames(spectra: Array, weights: Array, hop: int) -> Array:
    """`[row, bin, frame]` to `[row, time]`: each frame's inverse FFT, weighted and added in its place."""
    count, size = spectra.shape[-1], weights.shape[-1]

    def summed(spectra: Array) -> Array:
        return overlap_add(jnp.fft.irfft(spectra.mT, size) * weights, hop)

    per_segment = max(16, 2 * backend.CPU_STFT_SEGMENT // size)
    if not backend.on_cpu() or count <= 8 * per_segment:
        return summed(spectra)
    # A long signal goes in segments that stay in cache, which are then added up as frames are.
    *firsts, last = range(0, count, per_segment)
    parts = lax.map(
        lambda at: summed(lax.dynamic_slice_in_dim(spectra, at, per_segment, 2)), np.array(firsts)
    )
    sums = jnp.pad(overlap_add(parts.swapaxes(0, 1), per_segment * hop), ((0, 0), (0, (count - last) * hop)))
    return sums + jnp.pad(summed(spectra[..., last:]), ((0, 0), (last * hop, 0)))
