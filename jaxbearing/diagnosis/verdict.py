"""`diagnose`: which channels can be judged, and one verdict from the stretches of a long one."""

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np

from jaxbearing.bearings import FAULT_TYPES, Geometry, geometry_of
from jaxbearing.data.readers.stored import Column, StoredChannel, blocks
from jaxbearing.data.readers.vocabulary import is_operating, words
from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import sample_rate_of
from jaxbearing.diagnosis.spectra import quantum
from jaxbearing.diagnosis.stretch import Diagnosis, judge, too_short
from jaxbearing.errors import ArgumentError, DataError

LEAST_TURNS = 10
MOST_TURNS = 400  # in one stretch, over which the speed must be steady
LONGEST_STRETCH = 3 * 2**20  # samples, unless a stretch would then have under FEWEST_TURNS
FEWEST_TURNS = 50
SAMPLES_PER_IMPACT = 8
SILENT_STEPS = 16
ELECTRICAL = re.compile(r"\b(current|tachometer|keyphasor|encoder|trigger|pulses?)\b")
VIBRATION = re.compile(r"\b(vib|acc)|\d{3}")  # a number tells a condition, as in `rpm_1500`


def diagnose(
    recording: Recording, *, rpm: float | None = None, bearing: str | int | Geometry | None = None
) -> dict[str, Diagnosis]:
    """A verdict and its evidence for each channel, from the fault lines in its envelope spectrum.

    Args:
        rpm: The shaft's speed, within 2%. By default the recording's own.
        bearing: A name in the catalogue, such as "6205", or a `Geometry`. By default the recording's own.

    >>> from jaxbearing import simulate
    >>> diagnose(simulate("outer"), rpm=1800, bearing="6205")["vibration"].verdict
    'outer'
    """
    if not isinstance(recording, Recording):
        raise ArgumentError(
            f"expected a Recording, got a {type(recording).__name__}; use read(path), "
            "or Recording({'name': samples}, sample_rate)"
        )
    sample_rate = sample_rate_of(recording)
    rpm = recording.rpm if rpm is None else replace(recording, rpm=rpm).rpm
    geometry = recording.geometry if bearing is None else geometry_of(bearing)
    if rpm is None:
        raise DataError(f"{recording.name} does not state the shaft's speed: give it as rpm or --rpm")
    if geometry is None:
        raise DataError(f"{recording.name} does not state its bearing: give bearing, --bearing or --geometry")

    results = {}
    for name, samples in recording.channels.items():
        x = samples if isinstance(samples, StoredChannel) else np.asarray(samples)
        if not _is_finite_row(x):
            raise DataError(f"{recording.name}: the channel {name!r} must be one row of finite real numbers")
        obstacle = _obstacle(name, x, sample_rate, rpm / 60, geometry)
        results[name] = (
            Diagnosis("inconclusive", obstacle, geometry, float(rpm))
            if obstacle
            else _over_stretches(x, sample_rate, float(rpm), geometry)
        )
    return results


def _is_finite_row(x: Column) -> bool:
    if isinstance(x, StoredChannel):  # its samples are checked as they are read
        return True
    return (
        x.ndim == 1 and x.dtype.kind in "biuf" and all(np.isfinite(x[rows]).all() for rows in blocks(len(x)))
    )


def _survey(x: Column) -> np.ndarray:
    """All of the samples; or of a long channel, its two extremes and an evenly spread share of the rest."""
    if len(x) <= LONGEST_STRETCH:
        return x[:].astype(np.float64)
    kept, lows, highs = [], [], []
    for rows in blocks(len(x)):
        block = x[rows]
        kept.append(block[: len(block) * LONGEST_STRETCH // len(x)].astype(np.float64))
        lows.append(block.min())
        highs.append(block.max())
    return np.concatenate([*kept, [min(lows), max(highs)]])


def _obstacle(name: str, channel: Column, sample_rate: float, shaft: float, geometry: Geometry) -> str | None:
    """Why the channel cannot be judged at all."""
    spelled = " ".join(words(name))
    if (is_operating(name) or ELECTRICAL.search(spelled)) and not VIBRATION.search(spelled):
        return "By its name, this channel is not vibration. If it is, rename it."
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
    if sample_rate < (needed := SAMPLES_PER_IMPACT * max(geometry.orders) * shaft):
        return (
            f"The sample rate is too low to show this bearing's impacts. Record at {needed:.0f} Hz or more."
        )
    return None


def _over_stretches(x: Column, sample_rate: float, rpm: float, geometry: Geometry) -> Diagnosis:
    turns = len(x) / sample_rate * rpm / 60
    to_fit_memory = min(math.ceil(len(x) / LONGEST_STRETCH), math.floor(turns / FEWEST_TURNS))
    count = max(math.ceil(turns / MOST_TURNS), to_fit_memory)
    size = len(x) // count
    votes: Counter[str] = Counter()
    deepest: dict[str, Diagnosis] = {}
    for start in range(0, count * size, size):
        stretch = x[start : start + size]
        if stretch.min() == stretch.max():
            result = Diagnosis("inconclusive", "The channel is silent.", geometry, rpm)
        else:
            result = judge(stretch, sample_rate, start / sample_rate, rpm, geometry)
        votes[result.verdict] += 1
        deepest[result.verdict] = max(deepest.get(result.verdict, result), result, key=_depth)
    if count == 1:
        return result

    # Many stretches give chance many tries, so a fault must show in more than a tenth of them.
    fault = max(FAULT_TYPES, key=lambda fault: (votes[fault], votes[fault] and _depth(deepest[fault])))
    if votes[fault]:
        result = deepest[fault]
        verdict = fault if votes[fault] > count / 10 else "inconclusive"
    else:
        verdict = "none" if votes["none"] > count / 2 else "inconclusive"
        result = deepest[verdict]
    tally = ", ".join(f"{name} in {number}" for name, number in votes.most_common())
    summary = f"Of {count} stretches of {size / sample_rate:.3g} s: {tally}."
    return replace(result, verdict=verdict, reason=f"{result.reason} {summary}")


def _depth(result: Diagnosis) -> float:
    return max((family.depth for family in result.evidence.values()), default=0.0)
