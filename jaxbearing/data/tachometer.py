"""The shaft's angle from a tachometer channel, which holds pulses or the speed in rpm."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from jaxbearing.data.readers.stored import Column, blocks
from jaxbearing.data.readers.vocabulary import words

HIGHEST_VOLTS = 24.0  # of a pulse; a channel named as a speed that is mostly above this holds rpm
HYSTERESIS = 0.2  # of the pulses' height to each side of the middle, so that noise makes no second edge
SPIKES = 5  # may pass the pulses' levels, and one more in every 1000 pieces of the channel
NEIGHBOURS = 4  # intervals to each side, whose median shows a missing or a spurious pulse
UNEVEN = 0.25  # by which an interval may be shorter than its neighbours; most are within half of that
MOST_MISSING = 2  # pulses in a row; a longer interval is a standstill
STANDSTILL = 1 / 8  # of the highest speed; slower turns are left out


def turn_times(name: str, channel: Column, sample_rate: float, pulses: int = 1) -> np.ndarray:
    """When each turn of the shaft begins, in samples. It is empty where the channel shows no turning.

    The channel is read a block at a time. Only one pulse of each turn is kept, so the pulses of a turn need
    not be evenly spaced.
    """
    if len(channel) < 2:
        return np.zeros(0)
    is_speed = {"rpm", "speed"} & set(words(name))
    if is_speed and any(np.median(channel[rows]) > HIGHEST_VOLTS for rows in blocks(len(channel))):
        return np.concatenate([*_from_speed(channel, sample_rate)])
    low, high = pulse_levels(channel)
    return np.concatenate([np.zeros(0), *_once_a_turn(_rising_edges(channel, low, high), pulses)])


def pulse_levels(channel: Column) -> tuple[float, float]:
    """The lowest and the highest level that the channel reaches again and again, so not only in a spike."""
    cut = (np.array_split(channel[rows], min(64, rows.stop - rows.start)) for rows in blocks(len(channel)))
    lows, highs = np.array([(piece.min(), piece.max()) for block in cut for piece in block], float).T
    spikes = min(SPIKES + len(lows) // 1000, len(lows) // 4)
    return np.sort(lows)[spikes], np.sort(highs)[-1 - spikes]


def running_spans(times: np.ndarray, least_turns: int) -> list[np.ndarray]:
    """The `turn_times` of each run between standstills that lasts at least `least_turns`."""
    if len(times) <= least_turns:
        return []
    periods = np.diff(times)
    stops = np.flatnonzero(periods > np.quantile(periods, 0.1) / STANDSTILL)
    return [span for span in np.split(times, stops + 1) if len(span) > least_turns]


def turns_at(samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The shaft's angle in turns, on a smooth rising curve through the `turn_times`."""
    from scipy.interpolate import PchipInterpolator  # slow to import

    return PchipInterpolator(times, np.arange(len(times)))(samples)


def _from_speed(channel: Column, sample_rate: float) -> Iterator[np.ndarray]:
    angle = 0.0
    for rows in blocks(len(channel)):
        turns = np.cumsum(np.append(angle, np.abs(channel[rows]) / (60 * sample_rate)), dtype=np.float64)
        whole = np.arange(np.ceil(angle), turns[-1])
        yield rows.start + np.interp(whole, turns, np.arange(len(turns)))
        angle = turns[-1]


def _rising_edges(channel: Column, low: float, high: float) -> Iterator[np.ndarray]:
    """For each block, the times at which the channel rises through its upper threshold from its lower."""
    lower, upper = low + (high - low) * (0.5 + np.array([-HYSTERESIS, HYSTERESIS]))
    was_high, previous = True, high
    for rows in blocks(len(channel)):
        x = np.append(previous, channel[rows]).astype(np.float64)
        decided = np.flatnonzero((x[1:] > upper) | (x[1:] < lower)) + 1
        is_high = np.append(was_high, x[decided] > upper)
        at = decided[is_high[1:] & ~is_high[:-1]]
        yield rows.start + at - 1 - (x[at] - upper) / (x[at] - x[at - 1])
        was_high, previous = is_high[-1], x[-1]


def _once_a_turn(edges: Iterator[np.ndarray], pulses: int) -> Iterator[np.ndarray]:
    """Count the pulses, with missing ones made up and spurious ones left out."""
    count, pending = 0.0, np.zeros(0)
    for block, is_last in chain(((block, False) for block in edges), [(np.zeros(0), True)]):
        pending = np.append(pending, block)
        if len(pending) <= (NEIGHBOURS if is_last else 4 * NEIGHBOURS):
            continue
        kept = _without_spurious(pending)
        ratios = np.diff(kept) / _usual(np.diff(kept))
        steps = np.where(np.rint(ratios) <= MOST_MISSING + 1, np.rint(ratios).clip(1), 1)
        counts = count + np.append(0, np.cumsum(steps))
        # The last pulses wait for their neighbours in the following block.
        last = len(kept) - 1 if is_last else max(0, len(kept) - 1 - NEIGHBOURS)
        if np.median(np.abs(ratios - 1)) < UNEVEN / 2:
            turns = np.arange(np.ceil(count / pulses), (counts[last] + is_last) / pulses)
            yield np.interp(pulses * turns, counts, kept)
        count, pending = counts[last], pending[pending >= kept[last]]


def _without_spurious(times: np.ndarray) -> np.ndarray:
    """A spurious pulse shortens the intervals on both sides of it, or follows closely on a true one."""
    ratios = np.diff(times) / _usual(np.diff(times))
    is_short = ratios < 1 - UNEVEN
    splits_an_interval = is_short & np.append(is_short[1:], False)
    return times[np.append(True, ~(splits_an_interval | (ratios < UNEVEN)))]


def _usual(intervals: np.ndarray) -> np.ndarray:
    padded = np.pad(intervals, NEIGHBOURS, "symmetric")
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * NEIGHBOURS + 1), axis=1)
