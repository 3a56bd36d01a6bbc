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
from jaxbearing.transforms.chunking import Kernel, RowBytes, map_chunks
from jaxbearing.transforms.cpu import segments
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.morlet import (
    FilterBank,
    Octave,
    as_omega0,
    as_scales,
    build_bank,
    split_octaves,
)
from jaxbearing.transforms.quantities import peak_of, safe_sqrt


def scalogram(x: ArrayLike, scales: Numbers, *, width: int, omega0: float = 6.0) -> Array:
    """The RMS of `cwt` over each of `width` stretches of time, `[..., time]` to `[..., scale, width]`.

    Column j covers the samples from `j * time // width` up to `(j + 1) * time // width`, so every sample
    counts once and no impact falls between columns. The other arguments are those of `cwt`.

    >>> scalogram(np.zeros((3, 100)), [2, 4.5], width=8).shape
    (3, 2, 8)
    """
    x, checked = as_signal(x), as_scales(scales)
    width = as_integer("width", width, 1, x.shape[-1], "the length of the signal")
    check_elements("the image of one signal", len(checked) * width, "lower width or use fewer scales")
    return _scalogram(x, scales=checked, width=width, omega0=as_omega0(omega0))


@row_wise(lambda length, scales, **_: 1.6 * length * len(scales))
def _scalogram(x: Array, *, scales: tuple[float, ...], width: int, omega0: float) -> Array:
    length = x.shape[-1]
    edges = np.arange(width + 1) * length // width
    energy, row_bytes = _energy_form(x, Octave(scales, omega0, length, x.dtype), edges)

    def kernel(rows: Array) -> Array:
        peak = peak_of(rows)
        power = energy(rows / peak) / np.diff(edges).astype(rows.dtype)[None, None]
        return peak[..., None] * safe_sqrt(power)

    return map_chunks(kernel, x, row_bytes=row_bytes)


def _energy_form(x: Array, wavelets: Octave, edges: np.ndarray) -> tuple[Kernel, RowBytes]:
    """The map from rows to the sum of |W|^2 in each column `[row, scale, column]`, and a row's memory."""
    width = len(edges) - 1
    pixels = len(wavelets.scales) * width
    if whole_signal.is_faster(wavelets) or not (backend.on_cpu() or _pools_at_once(wavelets.length, width)):
        pooled = partial(columns.summed, edges=edges)
        whole = partial(whole_signal.transform, wavelets=wavelets, finish=pooled)
        return whole, whole_signal.row_bytes(wavelets)

    octaves, order = split_octaves(wavelets.scales, wavelets.omega0, x, small=4)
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
    step = prev_fast_len(max(1, int(min(min(octave.scales) / 2, 1 / (high - low)))), real=True)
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
