"""The checks and conversions that come before any training."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import common_channels, conform, hop_for, sample_rate_of
from jaxbearing.errors import ArgumentError, DataError, require
from jaxbearing.methods.base import Method
from jaxbearing.methods.targets import TARGETS


def with_epochs(method: Method, epochs: int | None) -> Method:
    require(isinstance(method, Method), "method", method, "a Method value, such as jb.methods.MFFD()")
    return method if epochs is None else replace(method, recipe=replace(method.recipe, epochs=epochs))


def check_seed(seed: int) -> None:
    require(isinstance(seed, int | np.integer) and 0 <= seed < 2**31, "seed", seed, "from 0 to 2**31 - 1")


def seeds_from(seed: int, repeats: int) -> range:
    require(isinstance(repeats, int) and repeats >= 1, "repeats", repeats, "1 or more")
    check_seed(seed)
    check_seed(seed + repeats - 1)
    return range(seed, seed + repeats)


def check_channels(method: Method, channels: Sequence[str]) -> None:
    if not 1 <= len(set(channels)) == len(channels) <= method.channel_count:
        raise ArgumentError(
            f"{method.name} reads 1 to {method.channel_count} different channels, got {channels}"
        )


def prepare(
    method: Method, recordings: Iterable[Recording], channels: Sequence[str] | None
) -> tuple[list[Recording], int]:
    """The recordings with one set of channels at one rate, and the hop to cut them at."""
    recordings = list(recordings)
    if not recordings:
        raise DataError("training needs recordings, got none")
    TARGETS[method.target].classes(recordings)
    if channels is None:
        channels = common_channels(recordings, method.channel_count)
    channels = [channels] if isinstance(channels, str) else channels
    check_channels(method, channels)
    # The lowest, or the band that only some recordings hold would give their class away.
    rate = min(map(sample_rate_of, recordings))
    recordings = [conform(recording, channels, rate, method.window) for recording in recordings]
    return recordings, hop_for(recordings, method.window, method.hop, method.recipe.min_windows)
