"""The continuous wavelet transform with the Morlet wavelet."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers

from jaxbearing import backend
from jaxbearing.transforms import whole_signal
from jaxbearing.transforms.arguments import as_signal, check_elements
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.cpu import segments
from jaxbearing.transforms.dispatch import row_wise
from jaxbearing.transforms.interpolation import coefficient_bytes, every_coefficient, fastest_bank
from jaxbearing.transforms.morlet import (
    MAX_SCALE,
    Octave,
    as_omega0,
    as_scales,
    split_octaves,
)
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_number, as_numbers


def cwt(x: ArrayLike, scales: Numbers, *, omega0: float = 6.0) -> Array:
    """Continuous wavelet transform, `[..., time]` to complex `[..., scale, time]`.

        W(a, t) = a^(-1/2) sum_n x[n] conj(psi((n - t) / a)),    psi(u) = pi^(-1/4) exp(i omega0 u - u^2 / 2)

    with `x` zero outside its window. Away from the edges, a unit sine has the modulus
    `pi^(1/4) sqrt(a / 2)` at the scale that `hz_to_scales` gives for its frequency.

    Args:
        x: Real signals.
        scales: The values of a, in samples and in any order. They are static under `jit`.
        omega0: A larger value resolves frequency more finely, and time less so.

    >>> cwt(np.zeros((3, 100)), [2, 4.5]).shape
    (3, 2, 100)
    """
    x, checked = as_signal(x), as_scales(scales)
    check_elements("the transform of one signal", len(checked) * x.shape[-1], "use scalogram or fewer scales")
    return _cwt(x, scales=checked, omega0=as_omega0(omega0))


def hz_to_scales(frequencies: Numbers, *, sample_rate: float, omega0: float = 6.0) -> np.ndarray:
    """The scales, in samples, whose wavelets oscillate at `frequencies` Hz: `omega0 sample_rate / (2 pi f)`.

    >>> hz_to_scales([3000, 500], sample_rate=12000).round(2)
    array([ 3.82, 22.92])
    """
    sample_rate = as_number("sample_rate", sample_rate, *SAMPLE_RATES)
    at_one_hz = as_omega0(omega0) * sample_rate / (2 * np.pi)
    reason = "Hz, from the widest scale to half the sample rate"
    return at_one_hz / as_numbers("frequencies", frequencies, at_one_hz / MAX_SCALE, sample_rate / 2, reason)


@row_wise(lambda length, scales, **_: 3.6 * length * len(scales), most_seconds=1e-3)
def _cwt(x: Array, *, scales: tuple[float, ...], omega0: float) -> Array:
    length = x.shape[-1]
    wavelets = Octave(scales, omega0, length, x.dtype)
    if whole_signal.is_faster(wavelets):
        whole = partial(whole_signal.transform, wavelets=wavelets)
        return map_chunks(whole, x, row_bytes=whole_signal.row_bytes(wavelets))

    # The small scales need so little padding that they might as well share it.
    octaves, order = split_octaves(scales, omega0, x, small=min(length / 32, 16))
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
