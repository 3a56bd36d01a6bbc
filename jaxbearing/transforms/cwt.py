"""The continuous wavelet transform."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers

from jaxbearing import backend
from jaxbearing.transforms import whole_signal
from jaxbearing.transforms.arguments import as_signal, check_elements, is_traced
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.cpu import segments
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.filter_banks import MAX_SCALE, Octave, as_omega0, as_scales, split_octaves
from jaxbearing.transforms.interpolation import coefficient_bytes, every_coefficient, fastest_bank
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_number, as_numbers, nan_outside
from jaxbearing.transforms.wavelets import Wavelet, Wavelets, as_any_omega0, as_wavelets, has_filter_banks


def cwt(
    x: ArrayLike, scales: Numbers, *, wavelet: Wavelet = "morlet", omega0: ArrayLike = 6.0, axis: int = -1
) -> Array:
    """Take the continuous wavelet transform, from `[..., time]` to complex `[..., scale, time]`.

        W(a, t) = a^(-1/2) sum_n x[n] conj(psi((n - t) / a))

    with `x` zero outside its window. The Morlet wavelet is psi(u) = pi^(-1/4) exp(i omega0 u - u^2 / 2).
    With it, away from the edges, a unit sine has the modulus `pi^(1/4) sqrt(a / 2)` at the scale that
    `hz_to_scales` gives for its frequency.

    Args:
        x: Real signals.
        scales: The values of a, in samples and in any order. They may be traced, and so learned. A traced
            scale that is out of range gives NaN.
        wavelet: "morlet", "morse", "ricker", or the Fourier transform of psi as a function of one angular
            frequency, in `jax.numpy`. Such a function may close over traced values.
        omega0: Where the Morlet or Morse wavelet's spectrum peaks. A larger value resolves frequency more
            finely, and time less so. It may be traced. The other wavelets do not use it.
        axis: The time axis of `x`. The scales and the times take its place.

    Returns:
        The coefficients W(a, t).

    >>> cwt(np.zeros((3, 100)), [2, 4.5]).shape
    (3, 2, 100)
    """
    x = as_signal(time_last(x, axis))
    if has_filter_banks(wavelet, scales, omega0):
        checked = as_scales(scales)
        _check_size(x, len(checked))
        coefficients = _cwt(x, scales=checked, name=wavelet, omega0=as_omega0(omega0))
    else:
        wavelets, arrays = as_wavelets(wavelet, scales, omega0, x)
        _check_size(x, wavelets.count)
        coefficients = _plain_cwt(x, *arrays, wavelets=wavelets)
    return in_place_of_time(coefficients, axis, axes=2)


def hz_to_scales(frequencies: Numbers, *, sample_rate: float, omega0: ArrayLike = 6.0) -> Any:
    """Find the scales, in samples, at which wavelets oscillate at given frequencies.

        a = omega0 sample_rate / (2 pi f)

    Args:
        frequencies: In Hz, up to half the sample rate. They may be traced, and then give NaN out of range.
        sample_rate: In Hz.
        omega0: Where the wavelet's spectrum peaks, which for Ricker's is at sqrt(2). It may be traced.

    Returns:
        The scales, in the shape of `frequencies`. They are a NumPy array unless an argument is traced.

    >>> hz_to_scales([3000, 500], sample_rate=12000).round(2)
    array([ 3.82, 22.92])
    """
    sample_rate = as_number("sample_rate", sample_rate, *SAMPLE_RATES)
    at_one_hz = as_any_omega0(omega0) * sample_rate / (2 * np.pi)
    lowest, highest = at_one_hz / MAX_SCALE, sample_rate / 2
    if is_traced((frequencies, omega0)):
        return at_one_hz / nan_outside("frequencies", frequencies, lowest, highest)
    reason = "Hz, from the widest scale to half the sample rate"
    return at_one_hz / as_numbers("frequencies", frequencies, lowest, highest, reason)


def _check_size(x: Array, scales: int) -> None:
    check_elements("the transform of one signal", scales * x.shape[-1], "use scalogram or fewer scales")


@row_wise(lambda length, wavelets: 8 * length * wavelets.count, most_seconds=2e-3)
def _plain_cwt(x: Array, *arrays: Array, wavelets: Wavelets) -> Array:
    kernel, row_bytes = whole_signal.traced_kernel(wavelets, x.shape[-1])
    return map_chunks(kernel, x, shared=arrays, row_bytes=row_bytes)


@row_wise(lambda length, scales, **_: 3.6 * length * len(scales), most_seconds=1e-3)
def _cwt(x: Array, *, scales: tuple[float, ...], name: str, omega0: float) -> Array:
    length = x.shape[-1]
    wavelets = Octave(name, scales, omega0, length, x.dtype)
    if whole_signal.is_faster(wavelets):
        whole, row_bytes = whole_signal.static_kernel(wavelets)
        return map_chunks(whole, x, row_bytes=row_bytes)

    # The small scales need so little padding that they might as well share it.
    octaves, order = split_octaves(wavelets, small=min(length / 32, 16))
    banks = [
        fastest_bank(octave, segments.cwt_hop(octave) if backend.on_cpu() else length) for octave in octaves
    ]

    def kernel(rows: Array) -> Array:
        if any(bank.hop < length for bank in banks):
            return segments.coefficients(rows, banks)[:, order]
        parts = [every_coefficient(bank, bank.segments(rows)[0]) for bank in banks]
        return jnp.concatenate(parts, axis=1)[:, order]

    result_bytes = 8 * len(scales) * length
    # Each bank's result is held until all are joined, and once more if the scales must be put in order.
    passing = max(0 if isinstance(order, slice) else result_bytes, *(bank.row_bytes for bank in banks))
    held = sum(map(coefficient_bytes, banks)) + passing
    return map_chunks(kernel, x, row_bytes=RowBytes(result_bytes, held, held + result_bytes // 4))
