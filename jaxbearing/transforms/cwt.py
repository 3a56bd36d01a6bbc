"""The continuous wavelet transform with the Morlet wavelet."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Numbers

from jaxbearing.transforms.arguments import as_signal, check_elements
from jaxbearing.transforms.chunking import map_chunks
from jaxbearing.transforms.morlet import (
    MAX_SCALE,
    FilterBank,
    as_omega0,
    as_scales,
    build_bank,
    reach_of,
    split_octaves,
)
from jaxbearing.transforms.quantities import SAMPLE_RATES, as_number, as_numbers

_MIN_HOP = 4096


def cwt(x: ArrayLike, scales: Numbers, *, omega0: float = 6.0) -> Array:
    """Continuous wavelet transform, `[..., time]` to complex `[..., scale, time]`."""
    x, checked = as_signal(x), as_scales(scales)
    check_elements("the transform of one signal", len(checked) * x.shape[-1], "use scalogram or fewer scales")
    return _cwt(x, checked, as_omega0(omega0))


def hz_to_scales(frequencies: Numbers, *, sample_rate: float, omega0: float = 6.0) -> np.ndarray:
    """The scales, in samples, whose wavelets oscillate at `frequencies` Hz: `omega0 sample_rate / (2 pi f)`.

    >>> hz_to_scales([3000, 500], sample_rate=12000).round(2)
    array([ 3.82, 22.92])
    """
    sample_rate = as_number("sample_rate", sample_rate, *SAMPLE_RATES)
    at_one_hz = as_omega0(omega0) * sample_rate / (2 * np.pi)
    reason = "Hz, from the widest scale to half the sample rate"
    return at_one_hz / as_numbers("frequencies", frequencies, at_one_hz / MAX_SCALE, sample_rate / 2, reason)


@partial(jax.jit, static_argnums=(1, 2))
def _cwt(x: Array, scales: tuple[float, ...], omega0: float) -> Array:
    length = x.shape[-1]
    octaves, order = split_octaves(scales, length)
    banks = [build_bank(octave, omega0, length, _hop(octave, length)) for octave in octaves]

    def kernel(rows: Array) -> Array:
        if all(bank.hop == length for bank in banks):
            result = jnp.concatenate(
                [bank.coefficients(bank.pad(rows), 0)[..., :length] for bank in banks], 1
            )
        else:
            result = _by_segments(rows, banks)
        return result if order is None else result[:, order]

    return map_chunks(kernel, x, row_bytes=16 * len(scales) * length)


def _hop(scales: tuple[float, ...], length: int) -> int:
    """Segments short enough to stay in cache, and long enough that their overlap is a small part."""
    segments = max(1, length // max(_MIN_HOP, 8 * reach_of(scales, length)))
    return -(-length // segments)


def _by_segments(rows: Array, banks: list[FilterBank]) -> Array:
    """Write one segment at a time into the result, which is then the only large array."""
    count, length = rows.shape

    def fill(bank: FilterBank, padded: Array, first_scale: int, segment: Array, result: Array) -> Array:
        start = jnp.minimum(segment * bank.hop, length - bank.hop)
        valid = bank.coefficients(padded, start)[..., bank.lead : bank.lead + bank.hop]
        return lax.dynamic_update_slice(result, valid, (0, first_scale, start))

    *first_scales, scales = np.cumsum([0] + [len(bank.responses) for bank in banks]).tolist()
    result = jnp.zeros_like(rows, jnp.result_type(rows, 1j), (count, scales, length))
    for bank, first in zip(banks, first_scales, strict=True):
        result = lax.fori_loop(0, -(-length // bank.hop), partial(fill, bank, bank.pad(rows), first), result)
    return result
