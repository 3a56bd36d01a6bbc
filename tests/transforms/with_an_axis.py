"""Every transform that has a time axis, as a function of short signals and of `axis`."""

from functools import partial

import numpy as np

import jaxbearing as jb

TRANSFORMS = {
    "ssa": partial(jb.ssa, window=4, rank=2),
    "ssa_components": partial(jb.ssa_components, window=4, groups=[0, 1]),
    "ssa_spectrum": partial(jb.ssa_spectrum, window=4),
    "w_correlation": partial(jb.w_correlation, window=4, groups=[0, 1]),
    "hankelize": partial(jb.hankelize, window=4),
    "diagonal_average": lambda x, **axis: jb.diagonal_average(jb.hankelize(x, window=4, **axis) ** 2, **axis),
    "stft": partial(jb.stft, size=8, hop=3),
    "spectrogram": partial(jb.spectrogram, size=8, hop=3),
    "istft": lambda x, **axis: jb.istft(jb.stft(x, size=8, hop=3, **axis) ** 2, size=8, hop=3, **axis),
    "cwt": partial(jb.cwt, scales=[3]),
    "scalogram": partial(jb.scalogram, scales=[3], width=5),
    "statistics": partial(jb.statistics, sample_rate=100),
    "envelope_spectrum": lambda x, **axis: jb.envelope_spectrum(x, sample_rate=100, band=(10, 40), **axis)[1],
    "order_track": lambda x, axis=-1: jb.order_track(
        x, (1 + np.arange(x.shape[axis]) / 7) ** 2, per_turn=1, length=5, axis=axis
    ),
    "prewhiten": jb.prewhiten,
    "kurtosis_band": partial(jb.kurtosis_band, sample_rate=100, levels=1),
}
