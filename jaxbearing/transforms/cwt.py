"""The continuous wavelet transform with the Morlet wavelet."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers

from jaxbearing.transforms.arguments import as_signal, check_elements
from jaxbearing.transforms.chunking import map_chunks
from jaxbearing.transforms.cpu.threads import row_wise
from jaxbearing.transforms.interpolation import every_coefficient, fastest_bank
from jaxbearing.transforms.morlet import (
    MAX_SCALE,
    FilterBank,
    Octave,
    as_omega0,
    as_scales,
    split_octaves,
)
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_number, as_numbers

_MIN_HOP = 2048
_AT_SCALE_AND_TIME = lax.ScatterDimensionNumbers((0, 1, 2), (), (1, 2))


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
    # The small scales need so little padding that they might as well share it.
    octaves, order = split_octaves(scales, omega0, x, small=min(length / 32, 16))
    banks = [fastest_bank(octave, _hop(octave)) for octave in octaves]

    def kernel(rows: Array) -> Array:
        if any(bank.hop < length for bank in banks):
            return _by_segments(rows, banks)[:, order]
        parts = [every_coefficient(bank, bank.segments(rows)[0]) for bank in banks]
        return jnp.concatenate(parts, axis=1)[:, order]

    return map_chunks(kernel, x, row_bytes=8 * len(scales) * length)


def _hop(octave: Octave) -> int:
    """Segments short enough to stay in cache, and long enough that their overlap is a small part."""
    segments = max(1, octave.length // max(_MIN_HOP, 8 * octave.reach))
    return -(-octave.length // segments)


def _by_segments(rows: Array, banks: list[FilterBank]) -> Array:
    """Write one segment at a time into the result, which is then the only large array."""

    def write(bank: FilterBank, first_scale: int, result: Array, part: tuple) -> tuple[Array, None]:
        start, segment = part
        valid = every_coefficient(bank, segment)
        # The gradient of adding reads one segment, where that of overwriting would copy the whole result.
        # So the last segment leaves out what it shares with the one before.
        new = jnp.where(jnp.arange(bank.hop) >= -start % bank.hop, valid, 0)
        corner = jnp.stack([first_scale, start])
        return lax.scatter_add(result, corner, new, _AT_SCALE_AND_TIME, mode="promise_in_bounds"), None

    *first_scales, scales = np.cumsum([0] + [len(bank.responses) for bank in banks]).tolist()
    result = jnp.zeros_like(rows, jnp.result_type(rows, 1j), (rows.shape[0], scales, rows.shape[1]))
    for bank, first_scale in zip(banks, first_scales, strict=True):
        result, _ = lax.scan(partial(write, bank, first_scale), result, (bank.starts, bank.segments(rows)))
    return result
