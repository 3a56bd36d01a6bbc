"""The checks and conversions that come before any training."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from jaxbearing.data.copies import landmarks_of, origins_of
from jaxbearing.data.recording import Recording, as_recordings
from jaxbearing.data.windows import common_channels, conform, hop_for, sample_rate_of
from jaxbearing.errors import ArgumentError, require
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.methods.targets import TARGETS


def with_epochs(method: Method, epochs: int | None) -> Method:
    if isinstance(method, Model):
        raise ArgumentError(
            "method must be a Method, not a Model: to fine-tune, give model.method and init=model"
        )
    require(isinstance(method, Method), "method", method, "a Method value, such as jb.methods.MFFD()")
    return method if epochs is None else replace(method, recipe=replace(method.recipe, epochs=epochs))


def check_seed(seed: int) -> None:
    require(isinstance(seed, int | np.integer) and 0 <= seed < 2**31, "seed", seed, "from 0 to 2**31 - 1")


def check_callback(name: str, callback: object) -> None:
    require(callback is None or callable(callback), name, callback, "a function")


def check_folder(name: str, folder: object) -> None:
    require(isinstance(folder, str | PathLike | None), name, folder, "a folder's path")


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
    method: Method, recordings: Iterable[Recording], channels: Sequence[str] | None, init: Model | None = None
) -> tuple[list[Recording], int]:
    """The recordings with one set of channels, one rate and their copies marked; and the hop to cut at."""
    recordings = as_recordings(recordings)
    TARGETS[method.target].classes(recordings)
    if channels is None and init and all(set(init.channels) <= set(each.channels) for each in recordings):
        channels = init.channels
    if channels is None:
        channels = common_channels(recordings, len(init.channels) if init else method.channel_count)
    channels = as_channels(channels)
    check_channels(method, channels)
    if init and len(channels) != len(init.channels):
        raise ArgumentError(
            f"init reads the channels {list(init.channels)}, so it needs as many, got {list(channels)}"
        )
    recordings = made_alike(recordings, channels, method.window, init.sample_rate if init else None)
    return recordings, hop_for(recordings, method.window, method.hop, method.recipe.min_windows)


def as_channels(channels: Sequence[str]) -> Sequence[str]:
    names = [channels] if isinstance(channels, str) else channels
    are_names = isinstance(names, Sequence) and all(isinstance(name, str) for name in names)
    require(are_names, "channels", channels, "a list of their names")
    return names


def made_alike(
    recordings: Sequence[Recording], channels: Sequence[str], window: int, rate: float | None = None
) -> list[Recording]:
    # By default the lowest rate, or the band that only some recordings hold would give their class away.
    rate = rate or min(map(sample_rate_of, recordings))
    conformed, landmarks = [], []
    for recording in recordings:  # Both read it while it is in memory.
        conformed.append(conform(recording, channels, rate, window))
        landmarks.append(landmarks_of(recording, channels))
    origins = origins_of(recordings, landmarks)
    return [replace(each, origin=origin) for each, origin in zip(conformed, origins, strict=True)]
