"""The rhythms that a data logger adds to a signal, by dropping, holding or skipping samples."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxbearing.diagnosis.rhythms import Rhythm
from jaxbearing.diagnosis.spectra import VISIBLE, Spectra

SHORTEST_GAP = 4  # equal samples in a row
MOST_REPEATS = 0.02  # A signal whose samples repeat more often is coarse, and has short gaps by chance.
MOST_IN_GAPS = 0.3  # A signal that is constant for longer is silent between its impacts.
IN_STEP = 0.8  # how well the gaps must keep a rhythm's phase; 1 is perfectly
BLOCKS = (128, 250)  # Loggers write blocks of a multiple of one of these numbers of samples.
CLOCK_HARMONICS = np.arange(15, 31)  # A cage slips too much to have lines so high.
PHASES, QUIET = 32, 0.25  # A part of each period that has this share of the usual power is a dropout.


@dataclass(frozen=True, eq=False)
class Logger:
    """A stretch's samples, and their rate in Hz."""

    x: np.ndarray
    sample_rate: float

    def causes(self, rhythm: Rhythm) -> bool:
        """Whether runs of held samples keep the rhythm, or its period is a usual block of samples."""
        if len(self._gaps) >= 4 and abs(np.exp(2j * np.pi * rhythm.hz * self._gaps).mean()) >= IN_STEP:
            return True
        period = self.sample_rate / rhythm.hz
        error = period * rhythm.error / rhythm.hz + 0.05  # in samples
        return error <= 1 and any(abs(math.remainder(period, block)) <= error for block in BLOCKS)

    def causes_slow(self, rhythm: Rhythm, spectra: Spectra) -> bool:
        """Whether a rhythm as slow as a cage's keeps the time of the sample clock, or is made of silences."""
        clocks = self.sample_rate / (round(self.sample_rate / rhythm.hz) + np.array([-1, 0, 1]))
        lines = spectra.envelopes[:, spectra.index(np.outer(clocks, CLOCK_HARMONICS))]
        if np.median(lines, axis=2).max() >= VISIBLE:
            return True
        phases = (np.arange(len(self.x) - 1) * (PHASES * rhythm.hz / self.sample_rate)).astype(int) % PHASES
        power = np.bincount(phases, np.diff(self.x / np.abs(self.x, dtype=float).max()) ** 2)
        return bool(power.min() < QUIET * np.median(power))

    @cached_property
    def _gaps(self) -> np.ndarray:
        """When each run of held samples begins, in seconds."""
        x = self.x
        starts = np.flatnonzero(np.append(True, x[1:] != x[:-1]))
        lengths = np.diff(starts, append=len(x))
        is_coarse = np.mean(lengths > 1) > MOST_REPEATS
        # Clipping holds the samples too, but at the impacts.
        is_clipped = np.isin(x[starts], [x.min(), x.max()]) & (x[starts] != 0)
        is_gap = (lengths >= (8 * SHORTEST_GAP if is_coarse else SHORTEST_GAP)) & ~is_clipped
        if lengths[is_gap].sum() > MOST_IN_GAPS * len(x):
            return np.zeros(0)
        return starts[is_gap] / self.sample_rate
