"""The wavelet transform as an image of a chosen width, without computing every coefficient."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers
from scipy.fft import prev_fast_len

from jaxbearing import backend
from jaxbearing.transforms import columns, whole_signal
from jaxbearing.transforms.arguments import as_integer, as_signal, check_elements
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import Kernel, RowBytes, map_chunks
from jaxbearing.transforms.cpu import segments
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.filter_banks import (
    FilterBank,
    Octave,
    as_omega0,
    as_scales,
    build_bank,
    split_octaves,
)
from jaxbearing.transforms.quantities import peak_of, safe_sqrt
from jaxbearing.transforms.wavelets import Wavelet, Wavelets, as_wavelets, has_filter_banks


def scalogram(
    x: ArrayLike,
    scales: Numbers,
    *,
    width: int,
    wavelet: Wavelet = "morlet",
    omega0: ArrayLike = 6.0,
    axis: int = -1,
) -> Array:
    """Take the RMS of `cwt` over each of `width` stretches of time, `[..., time]` to `[..., scale, width]`.

    Column j covers the samples from `j * time // width` up to `(j + 1) * time // width`, so every sample
    counts once and no impact falls between columns.

    Args:
        x: Real signals.
        scales: In samples. They may be traced, as for `cwt`.
        width: How many columns the image has.
        wavelet: A name or a function of frequency, as for `cwt`.
        omega0: As for `cwt`.
        axis: The time axis of `x`. The scales and the columns take its place.

    Returns:
        The image, in the units of |W|.

    >>> scalogram(np.zeros((3, 100)), [2, 4.5], width=8).shape
    (3, 2, 8)
    """
    x = as_signal(time_last(x, axis))
    width = as_integer("width", width, 1, x.shape[-1], "the length of the signal")
    if has_filter_banks(wavelet, scales, omega0):
        checked = as_scales(scales)
        _check_size(len(checked), width)
        image = _scalogram(x, scales=checked, width=width, name=wavelet, omega0=as_omega0(omega0))
    else:
        wavelets, arrays = as_wavelets(wavelet, scales, omega0, x)
        _check_size(wavelets.count, width)
        image = _plain_scalogram(x, *arrays, wavelets=wavelets, width=width)
    return in_place_of_time(image, axis, axes=2)


def _check_size(scales: int, width: int) -> None:
    check_elements("the image of one signal", scales * width, "lower width or use fewer scales")


@row_wise(lambda length, scales, **_: 1.6 * length * len(scales))
def _scalogram(x: Array, *, scales: tuple[float, ...], width: int, name: str, omega0: float) -> Array:
    edges = _edges(x, width)
    energy, row_bytes = _energy_form(Octave(name, scales, omega0, x.shape[-1], x.dtype), edges)
    return map_chunks(partial(_rms, energy, edges), x, row_bytes=row_bytes)


@row_wise(lambda length, wavelets, **_: 8 * length * wavelets.count)
def _plain_scalogram(x: Array, *arrays: Array, wavelets: Wavelets, width: int) -> Array:
    edges = _edges(x, width)
    energy, row_bytes = whole_signal.traced_kernel(
        wavelets, x.shape[-1], partial(columns.summed, edges=edges)
    )
    return map_chunks(partial(_rms, energy, edges), x, shared=arrays, row_bytes=row_bytes)


def _edges(x: Array, width: int) -> np.ndarray:
    return np.arange(width + 1) * x.shape[-1] // width


def _rms(energy: Kernel, edges: np.ndarray, rows: Array, *arrays: Array) -> Array:
    peak = peak_of(rows)
    power = energy(rows / peak, *arrays) / np.diff(edges).astype(rows.dtype)[None, None]
    return peak[..., None] * safe_sqrt(power)


def _energy_form(wavelets: Octave, edges: np.ndarray) -> tuple[Kernel, RowBytes]:
    """The map from rows to the sum of |W|^2 in each column `[row, scale, column]`, and a row's memory."""
    width = len(edges) - 1
    pixels = len(wavelets.scales) * width
    if whole_signal.is_faster(wavelets) or not (backend.on_cpu() or _pools_at_once(wavelets.length, width)):
        return whole_signal.static_kernel(wavelets, partial(columns.summed, edges=edges))

    octaves, order = split_octaves(wavelets, small=4)
    banks = [_decimating_bank(octave, width) for octave in octaves]

    def by_banks(rows: Array) -> Array:
        return jnp.concatenate([_column_energy(rows, bank, edges) for bank in banks], axis=1)[:, order]

    return by_banks, _row_bytes(banks, wavelets.length, pixels)


def _row_bytes(banks: list[FilterBank], length: int, pixels: int) -> RowBytes:
    """An accelerator holds all the banks' spectra, or some banks' coefficients before and after their FFT."""
    spectra = [8 * bank.size for bank in banks]
    coefficients = [bank.row_bytes - 8 * bank.size for bank in banks]
    undecimated = sum(size for size, bank in zip(coefficients, banks, strict=True) if bank.step == 1)
    filtering = 1.2 * max(coefficients) + max(undecimated, *coefficients) + sum(spectra) / 4 + 4 * pixels
    held = max(0.55 * (sum(spectra) + max(spectra)), filtering)
    cached = sum(bank.row_bytes for bank in banks) // 4 + 2 * (length + pixels)
    return RowBytes(cached, int(held), int(1.25 * held) + sum(coefficients))


def _pools_at_once(length: int, width: int) -> bool:
    """Whether the matrix that pools a whole signal's decimated power into columns is small."""
    return length <= 8192 and length * width <= 2**19


def _decimating_bank(octave: Octave, width: int) -> FilterBank:
    """The bank with the longest step from which the power between the steps can be interpolated."""
    length, (low, high) = octave.length, octave.band
    if max(octave.scales) > length:  # Decimation would pad with far more zeros than there are samples.
        return build_bank(octave, hop=length)
    # The spectrum of |W|^2 falls as exp(-(scale omega / 2)^2): to 5e-5 at the Nyquist frequency of this step.
    longest = min(min(octave.scales) / 2, 1 / (high - low))
    if octave.name == "ricker":  # It is real, so its power also swings at twice the frequency of a tone.
        longest = 1 / (2 * (high - low))
    step = prev_fast_len(max(1, int(longest)), real=True)
    if _pools_at_once(length, width):
        return build_bank(octave, hop=length, step=step)
    hop = segments.scalogram_hop(octave, width, step)
    return build_bank(octave, hop=hop, step=step) if hop else build_bank(octave, hop=length)


def _column_energy(rows: Array, bank: FilterBank, edges: np.ndarray) -> Array:
    if bank.hop < edges[-1]:
        return segments.column_energy(rows, bank, edges)
    coefficients = bank.coefficients(bank.segments(rows)[0])
    if bank.step == 1:
        return columns.summed(coefficients, edges)
    return columns.interpolated(coefficients, bank, edges)
