"""A recording of any length as a model's windows, with only a stretch of it in memory at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.resampling import up_and_down
from jaxbearing.data.windows import RATE_TOLERANCE, Windows, conform, length_of, sample_rate_of

STRETCH = 2**20  # samples of the recording
REACH = 64  # of the resampling filter, in samples at the lower rate


def _signals(recording: Recording, channels: Sequence[str]) -> list[np.ndarray]:
    """Those that `conform` will take, if it takes any."""
    named = [name for name in channels if name in recording.channels]
    return [recording.channels[name] for name in named or recording.channels]


def is_silent(recording: Recording, channels: Sequence[str]) -> bool:
    return not any(
        np.any(np.asarray(signal[first : first + STRETCH]) != np.asarray(signal[:1]))
        for signal in _signals(recording, channels)
        for first in range(0, len(signal), STRETCH)
    )


def stretches(
    recording: Recording, channels: Sequence[str], sample_rate: float, window: int, hop: int, *, sharp: bool
) -> Iterator[Windows]:
    """The windows that `conform` and `Windows.cut` give for the whole recording, in order."""
    ratio = sample_rate / sample_rate_of(recording)
    up, down = up_and_down(ratio) if abs(ratio - 1) > RATE_TOLERANCE else (1, 1)
    length = max(map(len, _signals(recording, channels)), default=0)
    # `start` and `stop` count samples at the model's rate, and `first` and `last` at the recording's.
    start, step = 0, hop * math.ceil(max(STRETCH * ratio, window) / hop)
    while True:
        stop = start + step - hop + window
        first = max(0, start - 2 * REACH) // up * down  # a sample that both rates share
        last = math.ceil((stop + 2 * REACH) * down / up)
        at_end = (last + STRETCH // 2 + 2 * (window + hop) / ratio) >= length  # so no scrap is left over
        rows = slice(first, None if at_end else last)
        stretch = replace(
            recording,
            channels={name: signal[rows] for name, signal in recording.channels.items()},
            source=f"{recording.name}, after sample {first}" if first else recording.source,
        )
        stretch = conform(stretch, channels, sample_rate, window, sharp=sharp)
        offset = first // down * up
        span = (start - offset, length_of(stretch) if at_end else stop - offset)
        yield Windows.cut([stretch], window, hop, [span])
        if at_end:
            return
        start += step
