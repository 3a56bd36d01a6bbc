"""Which channels can be judged."""

import re

import numpy as np

from jaxbearing.data.readers.stored import Column, StoredChannel, blocks
from jaxbearing.data.readers.vocabulary import is_operating, words
from jaxbearing.diagnosis.machine import Machine
from jaxbearing.diagnosis.spectra import quantum
from jaxbearing.diagnosis.stretch import too_short

LEAST_TURNS = 10
LONGEST_SURVEY = 3 * 2**20  # samples
SAMPLES_PER_IMPACT = 8
SILENT_STEPS = 16
ELECTRICAL = re.compile(r"\b(current|tachometer|keyphasor|encoder|trigger|pulses?)\b")
# A place tells a sensor, as in `load side`, and a number tells a condition, as in `rpm_1500`.
VIBRATION = re.compile(
    r"\b(vib|acc)|\d{3}|\b(load|speed) (side|end|zone|shaft|bearing)\b|\b(horizontal|vertical|no load)\b"
)


def is_named_as_vibration(name: str) -> bool:
    spelled = " ".join(words(name))
    is_other = is_operating(name) or ELECTRICAL.search(spelled)
    return not is_other or bool(VIBRATION.search(spelled))


def is_finite_row(x: Column) -> bool:
    if isinstance(x, StoredChannel):  # its samples are checked as they are read
        return True
    return (
        x.ndim == 1 and x.dtype.kind in "biuf" and all(np.isfinite(x[rows]).all() for rows in blocks(len(x)))
    )


def _survey(x: Column) -> np.ndarray:
    """All of the samples; or of a long channel, its two extremes and an evenly spread share of the rest."""
    if len(x) <= LONGEST_SURVEY:
        return x[:].astype(np.float64)
    kept, lows, highs = [], [], []
    for rows in blocks(len(x)):
        block = x[rows]
        kept.append(block[: len(block) * LONGEST_SURVEY // len(x)].astype(np.float64))
        lows.append(block.min())
        highs.append(block.max())
    return np.concatenate([*kept, [min(lows), max(highs)]])


def obstacle(channel: Column, sample_rate: float, machine: Machine) -> str | None:
    """Why the channel's samples cannot be judged at all."""
    shaft = machine.shaft
    if len(channel) / sample_rate * shaft < LEAST_TURNS:
        return too_short(len(channel) / sample_rate, shaft)
    x = _survey(channel)
    if x.min() == x.max():
        return "The channel is silent: all its samples are equal."
    x /= np.abs(x).max()
    low, high = np.quantile(x, [0.001, 0.999])
    if np.count_nonzero(np.abs(x - (low + high) / 2) < 0.4 * (high - low)) < 0.1 * len(x):
        return "The channel keeps to one or two levels, like a tachometer or a dead sensor."
    if x.std() < (step := quantum(x)) and high - low <= SILENT_STEPS * step:
        return "The channel is silent: only the converter's last bits move. Is the machine running?"
    if sample_rate < (needed := SAMPLES_PER_IMPACT * max(machine.orders) * shaft):
        return (
            f"The sample rate is too low to show this bearing's impacts. Record at {needed:.0f} Hz or more."
        )
    return None
