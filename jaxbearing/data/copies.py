"""Finding recordings that share samples, though one may be rounded, rescaled, trimmed or cut from the other.

Each block of a signal gives a landmark at its steepest step, which an offset, a gain or another start does
not move. The signal around a landmark gives two hashes. Recordings whose equal hashes lie at one constant
lag are candidates, and their samples decide. The work is one sort of the hashes, whatever their number.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxbearing.data.recording import Origin, Recording, class_of
from jaxbearing.errors import DataError

BLOCKS, SHORTEST_BLOCK, LONGEST_BLOCK = 128, 16, 256  # A short signal has short blocks, for enough landmarks.
REACH = 48  # samples to each side of a landmark that its hashes read
BITS = 32
# The coarse hash compares these pairs of samples, and survives heavy rounding.
PAIRS = np.random.RandomState(0).permutation(2 * REACH)[: 2 * BITS].reshape(2, BITS)
FEWEST_VOTES = 2  # Single hashes agree by chance.
CERTAIN_VOTES = 8  # This many fine hashes agree only where the noise is the same, so no file is read again.
MOST_CANDIDATES = 8  # that fail, for each recording. A periodic signal resembles others at many lags.
COMPARED_SAMPLES = 4096
PREDICTOR_TAPS = 16
SAME_WAVEFORM = 0.98  # a correlation, which allows rounding errors of a fifth of the signal
SAME_NOISE = 0.4  # the correlation of what a linear predictor leaves. Two recordings of a tone have none.


class Landmarks(NamedTuple):
    """`hashes` has the coarse hash of each landmark, and then the fine ones, which are negative."""

    channel: str
    hashes: np.ndarray
    places: np.ndarray


class Match(NamedTuple):
    """Sample `place` of the first recording is sample `place - lag` of the second."""

    first: int
    second: int
    lag: int
    place: int
    fine_votes: int


def landmarks_of(recording: Recording, channels: Sequence[str]) -> Landmarks:
    """Those of the first of these channels that is not dead. A lone channel serves under any name."""
    names = [name for name in channels if name in recording.channels] or list(recording.channels)
    name = next((name for name in names if np.ptp(recording.channels[name])), names[0])
    x = np.asarray(recording.channels[name])
    x = x.astype(np.result_type(x, np.float32), copy=False)
    block = int(np.clip(len(x) // BLOCKS, SHORTEST_BLOCK, LONGEST_BLOCK))
    blocks = max(0, (len(x) - 2 * REACH - 1) // block)
    if not blocks:
        return Landmarks(name, np.zeros(0, np.int64), np.zeros(0, np.int64))

    steps = np.diff(x[REACH : REACH + blocks * block + 1])
    places = block * np.arange(blocks) + np.abs(steps).reshape(blocks, block).argmax(axis=1)
    places = places[steps[places] != 0]
    around = sliding_window_view(x, 2 * REACH)[places] * np.sign(steps[places])[:, None]
    coarse = around[:, PAIRS[0]] > around[:, PAIRS[1]]
    fine = np.diff(around[:, -BITS - 3 :], 3) > 0  # This follows the noise, even under a dominant tone.
    coarse, fine = (
        np.packbits(bits, axis=1).copy().view("<u4").ravel().astype(np.int64) for bits in (coarse, fine)
    )
    return Landmarks(name, np.concatenate([coarse, -1 - fine]), np.tile(places + REACH, 2))


def origins_of(recordings: Sequence[Recording], landmarks: Sequence[Landmarks]) -> list[Origin | None]:
    """Where each recording lies among those that it shares samples with, or None if it shares none.

    Raises:
        DataError: Two such recordings are of different classes.
    """
    groups = [[index] for index in range(len(recordings))]  # each recording's group, as one shared list
    starts, failures = np.zeros(len(recordings)), np.zeros(len(recordings), int)
    for match in _candidates(landmarks):
        pair = [match.first, match.second]
        if groups[match.first] is groups[match.second] or failures[pair].min() >= MOST_CANDIDATES:
            continue
        first, second = (recordings[index] for index in pair)
        same_class = class_of(first) == class_of(second)
        if not (same_class and match.fine_votes >= CERTAIN_VOTES):
            signals = (recordings[index].channels[landmarks[index].channel] for index in pair)
            if not _share_samples(*signals, match=match):
                failures[pair] += 1
                continue
        if not same_class:
            raise DataError(
                f"{first.name} ({class_of(first)}) and {second.name} ({class_of(second)}) hold the same "
                "samples, but are of different classes: keep one of them, or correct its label"
            )
        shift = starts[match.first] + match.lag / (first.sample_rate or 1) - starts[match.second]
        larger, smaller = groups[match.first], groups[match.second]
        if len(larger) < len(smaller):
            larger, smaller, shift = smaller, larger, -shift
        starts[smaller] += shift
        larger += smaller
        for index in smaller:
            groups[index] = larger
    return [
        Origin(group[0], float(start)) if len(group) > 1 else None
        for group, start in zip(groups, starts, strict=True)
    ]


def _candidates(landmarks: Sequence[Landmarks]) -> Iterator[Match]:
    """The likeliest first. Only neighbours in the sorted hashes are paired, which links any group."""
    hashes, places = (
        np.concatenate([getattr(each, part) for each in landmarks]) for part in ("hashes", "places")
    )
    owners = np.repeat(np.arange(len(landmarks)), [len(each.hashes) for each in landmarks])
    order = np.argsort(hashes, kind="stable")
    left, right = order[:-1], order[1:]
    is_pair = (hashes[left] == hashes[right]) & (owners[left] != owners[right])
    left, right = left[is_pair], right[is_pair]

    keys = np.stack([owners[left], owners[right], places[left] - places[right]])
    by_key = np.lexsort(keys)
    keys, left = keys[:, by_key], left[by_key]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    votes = np.diff(firsts, append=len(left))
    fine_votes = np.add.reduceat(hashes[left] < 0, firsts)
    for index in np.lexsort((-votes, -fine_votes)):
        if votes[index] >= FEWEST_VOTES:
            first, second, lag = keys[:, firsts[index]].tolist()
            yield Match(first, second, lag, int(places[left[firsts[index]]]), int(fine_votes[index]))


def _share_samples(first: np.ndarray, second: np.ndarray, *, match: Match) -> bool:
    start = max(0, match.lag, match.place - COMPARED_SAMPLES // 2)
    stop = min(len(first), len(second) + match.lag, match.place + COMPARED_SAMPLES // 2)
    pair = np.stack([first[start:stop], second[start - match.lag : stop - match.lag]], dtype=np.float64)
    pair -= pair.mean(axis=1, keepdims=True)
    pair /= np.abs(pair).max(axis=1, keepdims=True)
    if _correlation(*pair) < SAME_WAVEFORM:
        return False
    lagged = sliding_window_view(pair, PREDICTOR_TAPS + 1, axis=1)
    past, present = lagged[..., :-1], lagged[..., -1]
    taps = np.linalg.lstsq(np.concatenate(past), present.ravel())[0]
    return _correlation(*(present - past @ taps)) >= SAME_NOISE


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(abs(first @ second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
