"""Recover every wavelet coefficient from a bank that computes only each `step`-th, by a matrix product.

This is the gridding of non-uniform FFTs. A Kaiser-Bessel kernel of a few taps removes the images of the band
but droops inside it, so the bank's responses are raised by as much beforehand.
"""

import math
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import scipy.fft
import scipy.special
from jax import Array, lax

from jaxbearing.transforms.filter_banks import FilterBank, Octave, build_bank

TAPS = 8
OVERSAMPLING = 1.5  # With these taps, it leaves images of about 1e-6.
BETA = math.pi * TAPS * (1 - 0.5 / OVERSAMPLING)
# Below this step the full inverse FFT is quicker; above it the matrix only grows.
MIN_STEP, MAX_STEP = 5, 128


def fastest_bank(octave: Octave, hop: int) -> FilterBank:
    """The bank to give to `every_coefficient`. It decimates where that pays and is accurate enough."""
    low, high = octave.band
    step = min(int(1 / (OVERSAMPLING * (high - low))), MAX_STEP)
    if step < MIN_STEP or octave.dtype != np.float32 or max(octave.scales) > octave.length:
        return build_bank(octave, hop=hop)
    bank = build_bank(octave, hop=hop, step=scipy.fft.prev_fast_len(step, real=True))
    bins = np.arange(bank.first_bin, math.ceil(high * bank.size))
    cycles = (bins - (bins[0] + bins[-1]) / 2) * bank.step / bank.size
    root = np.sqrt(BETA**2 - (np.pi * TAPS * cycles) ** 2)
    droop = TAPS * np.sinh(root) / root / scipy.special.i0(BETA)
    return replace(bank, responses=(bank.responses[:, : len(bins)] / droop).astype(octave.dtype))


def coefficient_bytes(bank: FilterBank) -> int:
    """The memory of one row of `every_coefficient`, before it is cut to the times that are valid."""
    if bank.step == 1:
        return bank.row_bytes
    block = TAPS * bank.step
    return 8 * len(bank.responses) * (block + 2 * TAPS) * -(-bank.hop // block)


def every_coefficient(bank: FilterBank, segment: Array) -> Array:
    """Transform `[row, size]` to `[row, scale, hop]`, the times that the segment is valid for."""
    coarse = bank.coefficients(segment)
    first, skipped = divmod(bank.lead, bank.step)
    if bank.step == 1:
        return coarse[..., first : first + bank.hop]

    # A block of TAPS steps needs its own coefficients, and half as many again from each side.
    blocks = -(-(skipped + bank.hop) // (TAPS * bank.step))
    needed, points = TAPS * (blocks + 1), coarse.shape[-1]
    coarse = jnp.pad(coarse, ((0, 0), (0, 0), (TAPS // 2, max(0, first + needed - points))), "wrap")
    halves = coarse[..., first : first + needed].reshape(*coarse.shape[:2], blocks + 1, TAPS)
    windows = jnp.concatenate([halves[:, :, :-1], halves[:, :, 1:]], axis=3)

    known, wanted = np.arange(2 * TAPS) - TAPS // 2, np.arange(TAPS * bank.step) / bank.step
    inside = 1 - (2 * np.subtract.outer(known, wanted) / TAPS) ** 2
    kernel = (inside > 0) * scipy.special.i0(BETA * np.sqrt(inside.clip(0))) / scipy.special.i0(BETA)
    # Turning the band's centre to zero and back keeps the matrix real, which halves the work.
    centre = (bank.first_bin + (bank.responses.shape[1] - 1) / 2) / points
    down, up = (
        np.exp(2j * np.pi * centre * t).astype(np.complex64)[None, None, None] for t in (-known, wanted)
    )
    windows *= down
    parts = (jnp.dot(part, np.float32(kernel), precision="highest") for part in (windows.real, windows.imag))
    return lax.collapse(lax.complex(*parts) * up, 2)[..., skipped : skipped + bank.hop]
