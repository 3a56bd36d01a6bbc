"""How evenly time stamps are spaced: rounding, packets, jitter, wander, lost samples and pauses."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ODD_STEP = 0.5  # of the usual step: a step that differs by more is looked into
CATCHING_UP = 32  # within so many samples, late stamps are on time again if no sample was lost
SURE_LOSS = 0.9  # of a step: stamps that stay so late show a loss, however they jitter
LONGEST_LOSS = 2.5  # samples; a longer loss is a pause
RARE = 0.005  # the share of the samples that may be lost
FEWEST_STEPS = 100  # among fewer, no loss is rare
WANDER = 0.015  # of the duration: how far the stamps may stray from an even pace
REPEATED = 0.45  # the share of the stamps that repeat the one before, where packets hold two samples or more
FEWEST_PACKETS = 4


class Spacing(NamedTuple):
    """Positions are those of the first stamp after a step.

    Attributes:
        step: The usual time between samples, or None if the clock ticks too seldom to tell.
        scatter: How far the stamps stray from an even pace, as a share of the duration.
        slips: The rare samples that are late, or follow a lost one.
        strays_at: Where the stamps stray furthest, if that is more than rounding and jitter explain.
    """

    step: float | None
    scatter: float
    slips: np.ndarray
    strays_at: int | None = None


class UnevenError(Exception):
    """The samples are not one evenly spaced stretch."""

    def __init__(self, trouble: str, position: int) -> None:
        self.trouble, self.position = trouble, position


def spacing_of(times: np.ndarray, *, exact: bool = False, longest_packet: float = math.inf) -> Spacing:
    """Measure at least two stamps that are not all equal. `exact` ones, as of a counter, are not rounded."""
    _refuse_first(np.flatnonzero(np.diff(times) < 0), "stands still or runs backwards")
    if not exact and comes_in_packets(times, longest_packet):
        return _of_packets(times)
    resolution = np.zeros_like(times) if exact else _resolution(times)
    return _of_stamps(times, resolution, LONGEST_LOSS)


def ticks_of(times: np.ndarray) -> np.ndarray:
    """The positions of the stamps that differ from the one before."""
    return np.flatnonzero(np.diff(times)) + 1


def comes_in_packets(times: np.ndarray, longest: float = math.inf) -> bool:
    """Whether several samples share each stamp, and rounding does not explain that."""
    ticks = ticks_of(times)
    if not FEWEST_PACKETS <= len(ticks) <= (1 - REPEATED) * len(times):
        return False
    return bool(1.5 * _resolution(times).max() < np.median(np.diff(times[ticks])) <= longest)


def _of_packets(times: np.ndarray) -> Spacing:
    """Each packet is judged as one sample is, except that a lost packet is a pause."""
    ticks = ticks_of(times)
    counts = np.diff(ticks)
    if max(ticks[0], len(times) - ticks[-1]) > 2 * counts.max():
        raise UnevenError("stands still", 1 if ticks[0] > 2 * counts.max() else int(ticks[-1]) + 1)
    elapsed = times[ticks] - times[ticks[0]]
    steps = np.diff(elapsed)
    # The final packet may be cut short, so its stamp tells its size.
    final_size = np.clip(steps[-1] * counts.mean() / steps.mean(), 1, counts.max())
    # A stamp is that of its packet's first sample, or of its last.
    sizes = min(counts, np.r_[counts[1:], final_size], key=lambda each: np.std(steps / each))
    rough_step = np.median(steps / sizes)
    extra_samples = np.r_[0, np.cumsum(sizes - sizes.mean())]
    as_if_equal = np.maximum.accumulate(elapsed - rough_step * extra_samples)
    try:
        packets = _of_stamps(as_if_equal, np.zeros_like(elapsed), longest_loss=0)
    except UnevenError as error:
        raise UnevenError(error.trouble, int(ticks[error.position])) from None
    step = packets.step and packets.step / float(sizes.mean())
    strays_at = None if packets.strays_at is None else int(ticks[packets.strays_at])
    return Spacing(step, packets.scatter, ticks[packets.slips], strays_at)


def _of_stamps(times: np.ndarray, resolution: np.ndarray, longest_loss: float) -> Spacing:
    steps = np.diff(times)
    odd = _odd_steps(times, resolution)
    at = np.flatnonzero(odd)
    if not len(at):
        return _pace(times - times[0], resolution.max(), at)

    usual = steps[~odd].mean()
    if not usual:
        _refuse_first(at, "has a gap")
    lost = _lost_samples((times - times[0]) / usual, at)
    _refuse_first(at[np.abs(lost) > longest_loss], "has a gap")
    if resolution.max() < usual / 2:  # else a clock that runs a little slow repeats a stamp now and then
        _refuse_first(at[(lost < 0) & (steps[at] == 0)], "stands still or runs backwards")
    allowed = math.ceil(RARE * len(steps)) if len(steps) >= FEWEST_STEPS else 0
    if np.abs(lost).round().sum() > allowed:
        _refuse_first(at[lost != 0], "has a gap, one of too many," if allowed else "has a gap")

    jitter = np.abs(steps[at] - usual)[lost == 0].max(initial=0)
    steps[at[lost != 0]] = usual
    is_long = times[at + 1] - times[at] > usual
    slips = at[(lost != 0) | (is_long & (is_long.sum() <= allowed))]
    return _pace(np.r_[0, np.cumsum(steps)], resolution.max() + jitter, slips + 1)


def _refuse_first(steps_at: np.ndarray, trouble: str) -> None:
    if len(steps_at):
        raise UnevenError(trouble, int(steps_at[0]) + 1)


def _resolution(times: np.ndarray) -> np.ndarray:
    """How coarsely each time was rounded: to some decimals, to some digits, or to single precision."""
    decade = 10 ** np.floor(np.log10(np.maximum(np.abs(times), 1e-30)))
    probe = np.random.default_rng(0).integers(len(times), size=500)
    some = times[probe]
    noise = 4 * np.spacing(np.abs(some))

    def coarsest(scale: np.ndarray | float) -> float:
        for power in 10.0 ** np.arange(6, -16, -1):
            grid = power * scale
            if np.all(np.abs(some - np.round(some / grid) * grid) <= noise):
                return power
        return 0.0

    resolution = np.maximum(coarsest(1.0), coarsest(decade[probe]) * decade)
    if np.all(np.abs(some - some.astype(np.float32)) <= resolution[probe] / 2 + noise):
        resolution = np.maximum(resolution, np.spacing(np.abs(times).astype(np.float32)))
    return np.maximum(resolution, np.spacing(np.abs(times)))


def _odd_steps(times: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Which steps differ from the usual one by more than rounding explains."""
    steps, resolution = np.diff(times), np.maximum(resolution[1:], resolution[:-1])
    usual = np.quantile(steps, 0.5, method="lower")
    deviation = np.abs(steps - usual)
    odd = deviation > ODD_STEP * usual
    # Where the step is the last digit, as for 0.0001 s, rounding would show all along, not once or twice.
    if abs(usual - resolution.max()) < 0.01 * usual and odd.sum() <= max(2, len(steps) / 100):
        return odd
    return odd & (deviation > 1.01 * resolution + 2 * np.spacing(np.abs(times).max()))


def _lost_samples(elapsed: np.ndarray, at: np.ndarray) -> np.ndarray:
    """How many samples are missing, or too many if negative, at these steps. `elapsed` counts usual steps.

    A late stamp is followed by stamps that are on time again. After a loss, all of them stay late.
    """
    lateness = elapsed - np.arange(len(elapsed))
    windows = sliding_window_view(np.pad(lateness, CATCHING_UP, constant_values=np.inf), CATCHING_UP)
    before, after = windows[at + 1].min(axis=1), windows[at + 1 + CATCHING_UP].min(axis=1)
    later = lateness[np.minimum(at + CATCHING_UP, len(lateness) - 1)]
    missing = after - lateness[at]
    extra = before - np.maximum(lateness[at + 1], later)
    jitter = float(np.median(np.abs(np.diff(lateness))))
    least = min(ODD_STEP + jitter, SURE_LOSS)
    return np.select([missing > least, extra > least], [missing, -extra], 0)


def _pace(elapsed: np.ndarray, noise: float, slips: np.ndarray) -> Spacing:
    """The step of the straight line through the stamps, or their usual pace where they wander about it."""
    index = np.arange(len(elapsed), dtype=np.float64)
    ticks = ticks_of(elapsed)
    # A clock much coarser than the step is right only where it ticks.
    coarse = len(ticks) < len(elapsed) / 2
    x, y = (index[ticks], elapsed[ticks]) if coarse else (index, elapsed)
    if len(x) < 2:
        return Spacing(None, 0.0, slips)
    x = x - x.mean()
    step = float(np.sum(x * y) / np.sum(x * x))
    residual = elapsed - step * index
    scatter = float((step if coarse else np.ptp(residual)) / np.ptp(y)) + 1e-9
    excess = np.ptp(residual) - noise - 0.75 * step
    if excess <= 0:
        return Spacing(step, scatter, slips)
    furthest = int(np.abs(residual - residual.mean()).argmax())
    if coarse or excess > WANDER * elapsed[-1]:  # between coarse ticks, wander cannot be told from a loss
        raise UnevenError("has a gap or changes pace", max(furthest, 1))
    lag = len(elapsed) // 4 or 1
    return Spacing(float(np.median(elapsed[lag:] - elapsed[:-lag])) / lag, scatter, slips, furthest)
