"""Recordings at a varying speed, resampled evenly in shaft angle so that any method can train on them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from jaxbearing.data.recording import LazyChannels, Recording
from jaxbearing.data.tachometer import pulse_levels, running_spans, turn_times, turns_at
from jaxbearing.data.windows import sample_rate_of
from jaxbearing.errors import DataError

LEAST_TURNS = 8  # of one run; they fill two windows of 2048 samples at 512 per turn
HUM = 0.1  # of the other recordings' pulses; a tachometer at rest picks up hum, which is regular too
BLOCK = 2**16  # Signals are padded to a multiple of this, so that few lengths are compiled.


def in_angle(recordings: Sequence[Recording], tach: str, *, per_turn: int) -> list[Recording]:
    """Each recording as if its shaft had kept one speed: that at which a turn takes `per_turn` samples.

    The longest run between standstills is kept, without the channel `tach`, which has one pulse per turn.
    A recording in which the shaft hardly turns is left out.
    """
    if lacking := [recording.name for recording in recordings if tach not in recording.channels]:
        raise DataError(f"{lacking[0]} has no channel {tach!r}; add its tachometer's file to the source")
    swings = np.array([np.ptp(pulse_levels(recording.channels[tach])) for recording in recordings])
    kept = []
    for recording, has_pulses in zip(recordings, swings > HUM * np.median(swings), strict=True):
        rate = sample_rate_of(recording)
        spans = running_spans(turn_times(tach, recording.channels[tach], rate), LEAST_TURNS)
        if not (has_pulses and spans):
            logging.getLogger("jaxbearing").warning("%s is left out: its shaft hardly turns", recording.name)
            continue
        names = [name for name in recording.channels if name != tach]
        load = partial(_resampled, recording, names, max(spans, key=len), per_turn)
        kept.append(replace(recording, channels=LazyChannels(names, load), rpm=60 * rate / per_turn))
    if not kept:
        raise DataError(f"in no recording does the channel {tach!r} show {LEAST_TURNS} turns of the shaft")
    return kept


def _resampled(
    recording: Recording, names: list[str], times: np.ndarray, per_turn: int
) -> dict[str, np.ndarray]:
    from jaxbearing.transforms.orders import order_track

    rows = np.arange(math.ceil(times[0]), math.floor(times[-1]) + 1)
    x, turns = np.stack([recording.channels[name][rows] for name in names]), turns_at(rows, times)
    length = int(np.ptp(turns) * per_turn)
    extra = BLOCK - len(rows) % BLOCK
    padded_length = length + 2 * BLOCK - length % BLOCK
    beyond = np.linspace(turns[-1], turns[0] + padded_length / per_turn, extra + 1)[1:]
    even = order_track(np.pad(x, ((0, 0), (0, extra))), np.append(turns, beyond), per_turn, padded_length)
    return dict(zip(names, np.array(even[:, :length], np.float32), strict=True))
