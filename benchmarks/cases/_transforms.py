"""Every transform at one setting, for the cases that hold jaxbearing to its own plain call."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np

import jaxbearing as jb

SCALES = np.array([3.0, 10, 30, 100])  # few, so that the CWT of 100,000 windows fits in memory
TRANSFORMS: dict[str, Callable[..., jax.Array]] = {
    "ssa": partial(jb.ssa, window=32, rank=8),
    "spectrogram": partial(jb.spectrogram, size=128, hop=32),
    "cwt": partial(jb.cwt, scales=SCALES),
    "scalogram": partial(jb.scalogram, scales=SCALES, width=32),
    "statistics": partial(jb.statistics, sample_rate=12_000),
    "envelope": lambda x, **axis: jb.envelope_spectrum(x, sample_rate=12_000, band=(2000, 4000), **axis)[1],
}


def noise(signals: int, samples: int) -> jax.Array:
    return jax.device_put(np.random.default_rng(0).standard_normal((signals, samples), np.float32))
