"""The wavelet transform and the scalogram of long signals, in a loop over segments that stay in cache."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbearing.backend import CPU_CWT_SEGMENT
from jaxbearing.transforms.columns import interpolated
from jaxbearing.transforms.filter_banks import FilterBank, Octave
from jaxbearing.transforms.interpolation import every_coefficient

_AT_SCALE_AND_TIME = lax.ScatterDimensionNumbers((0, 1, 2), (), (1, 2))


def cwt_hop(octave: Octave) -> int:
    """Segments short enough to stay in cache, and long enough that their overlap is a small part."""
    segments = max(1, octave.length // max(CPU_CWT_SEGMENT, 8 * octave.reach))
    return -(-octave.length // segments)


def coefficients(rows: Array, banks: list[FilterBank]) -> Array:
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


def scalogram_hop(octave: Octave, width: int, step: int) -> int | None:
    """The samples that each segment serves, or None where segments would be mostly overlap."""
    # Pooling costs a segment's points times its columns, so a segment covers few columns where it can.
    column = octave.length // width
    hop = min(max(8 * octave.reach, min(CPU_CWT_SEGMENT * step, 32 * column)), 4096 * column, octave.length)
    return hop if hop >= min(octave.reach, octave.length) else None


def column_energy(rows: Array, bank: FilterBank, edges: np.ndarray) -> Array:
    """The sum of |W|^2 between each pair of edges. Each segment adds its part to the columns it meets."""
    length, width = edges[-1], len(edges) - 1

    @jax.checkpoint
    def of_segment(pair: tuple[Array, Array]) -> Array:
        segment, local_edges = pair
        return interpolated(bank.coefficients(segment), bank, local_edges)

    begins = np.arange(0, length, bank.hop)[:, None]
    columns = np.searchsorted(edges, begins, "right") - 1 + np.arange(-(-bank.hop // (length // width)) + 2)
    own_edges = np.clip(edges[np.minimum(columns, width)], begins, begins + bank.hop)
    parts = lax.map(of_segment, (bank.segments(rows), own_edges - bank.starts[:, None] + bank.lead))
    energy = jnp.zeros_like(parts, shape=(width, *parts.shape[1:3]))
    return jnp.moveaxis(energy.at[columns[:, :-1]].add(jnp.moveaxis(parts, 3, 1), mode="drop"), 0, 2)
