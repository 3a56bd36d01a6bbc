"""What an envelope spectrum holds at the harmonics of given frequencies, such as a bearing's fault lines.

Signals are `[batch, time]`, with a sample rate `[batch]`, a band `[batch, 2]` and the lines' fundamentals
`[batch, line]`, all in Hz and all traced. A fundamental that is NaN gives NaN.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbearing.transforms.envelope import envelope_spectrum, prewhiten
from jaxbearing.transforms.quantities import peak_of

HARMONICS = 5
SLIPS = 161  # speeds tried; within 2.5% they skip no bin below the 3,200th
FLOOR_BINS = 20  # on each side of a line
SUB_BANDS = 5  # half-overlapping, so each is a third of the band
REACH = 0.8  # of a band's width
ROUNDING = 1e-12  # of a spectrum's highest power


def line_peaks(x: Array, rate: Array, band: Array, lines: Array, *, tolerance: float) -> Array:
    """`[batch, line, harmonic]`: the envelope's highest amplitude within `tolerance` of each harmonic."""
    amplitudes = envelope_spectrum(x, sample_rate=rate, band=band)[1]
    return _near(amplitudes, _harmonic_bins(x, rate, lines), tolerance).max(axis=-1)


def line_strengths(x: Array, rate: Array, band: Array, lines: Array, *, tolerance: float) -> Array:
    """`[batch, line, 2]`: how far each line's harmonics stand above the noise, in two views of the signal.

    The strength is the mean of log(1 + power / floor) over the harmonics, at the one slip within `tolerance`
    that makes it largest. The first view is the band's squared-envelope spectrum. The second is the sum of
    those of its sub-bands after pre-whitening, where a loud tone or resonance cannot hide weak impacts.
    Harmonics too fast for a view's band are left out, and a line with none lies on the floor.
    """
    strengths = []
    for heights, in_reach in _views(x, rate, band, lines, tolerance):
        strengths.append(_mean_height(heights.sum(axis=-2), in_reach).max(axis=-1))
    return jnp.stack(strengths, axis=-1)


def line_evidence(x: Array, rate: Array, band: Array, lines: Array, *, tolerance: float) -> Array:
    """`[batch, line]`: as the sum of the two `line_strengths`, but far harder to get by coincidence.

    Each view's highest harmonic is left out, since another line may lie on it, and both views have one slip.
    """
    evidence = []
    for heights, in_reach in _views(x, rate, band, lines, tolerance):
        evidence.append(_mean_height(heights.sum(axis=-2) - heights.max(axis=-2), in_reach - 1))
    return jnp.add(*evidence).max(axis=-1)


def _views(x: Array, rate: Array, band: Array, lines: Array, tolerance: float) -> list[tuple[Array, Array]]:
    x = x / peak_of(x)
    shares = (np.arange(SUB_BANDS)[None, :, None] + np.array([[[0, 2]]])) / (SUB_BANDS + 1)
    sub_bands = band[:, :1, None] + (band[:, 1:] - band[:, :1])[:, None] * shares.astype(x.dtype)
    white, rates = (jnp.repeat(a[:, None], SUB_BANDS, axis=1) for a in (prewhiten(x), rate))
    plain = envelope_spectrum(x, sample_rate=rate, band=band, squared=True)[1]
    parts = envelope_spectrum(white, sample_rate=rates, band=sub_bands, squared=True)[1]
    bins, width = _harmonic_bins(x, rate, lines), (band[:, 1] - band[:, 0]) * x.shape[-1] / rate
    views = ((plain**2, width), ((parts**2).sum(axis=1), width * 2 / (SUB_BANDS + 1)))
    return [_heights(power, bins, width, tolerance) for power, width in views]


def _heights(power: Array, bins: Array, width: Array, tolerance: float) -> tuple[Array, Array]:
    """`[batch, line, harmonic, slip]`, which is zero out of reach; and how many harmonics are in reach."""
    power = power / peak_of(power) + ROUNDING
    # A geometric mean ignores a few lines almost as a median does, and needs no sort.
    offsets = np.arange(-FLOOR_BINS, FLOOR_BINS + 1, dtype=power.dtype)[None, None, None]
    around = jnp.maximum(jnp.rint(bins), FLOOR_BINS + 1) + offsets
    floor = jnp.exp(jnp.log(_at(power, around)).mean(axis=-1, keepdims=True))
    heights = jnp.log1p(_near(power, bins, tolerance) / floor)
    # A squared envelope holds nothing above its band's width, and that cliff would pass for a line.
    beyond = around[..., -1:] > REACH * width[:, None, None, None]
    return jnp.where(beyond, 0, heights), (~beyond).sum(axis=-2)


def _mean_height(total: Array, count: Array) -> Array:
    return jnp.where(count <= 0, math.log(2), total / jnp.maximum(count, 1))


def _harmonic_bins(x: Array, rate: Array, lines: Array) -> Array:
    """`[batch, line, harmonic, 1]`, in fractions of a bin."""
    harmonics = np.arange(1, HARMONICS + 1, dtype=x.dtype)[None, None, :, None]
    return (lines * (x.shape[-1] / rate[:, None]))[..., None, None] * harmonics


def _near(spectrum: Array, bins: Array, tolerance: float) -> Array:
    slips = np.linspace(1 - tolerance, 1 + tolerance, SLIPS, dtype=spectrum.dtype)
    return _at(spectrum, bins * slips[None, None, None])


def _at(spectrum: Array, bins: Array) -> Array:
    """The nearest bin's value, but never the one at 0 Hz."""
    nearest = jnp.clip(jnp.rint(bins), 1, spectrum.shape[-1] - 1).astype(int)
    values = jnp.take_along_axis(spectrum[:, None, None], nearest, axis=-1, mode="clip")
    return jnp.where(jnp.isnan(bins), jnp.nan, values)
