"""`jb.split`: the sets that `jb.evaluate` would make, for a training loop of one's own."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxbearing.data import splits
from jaxbearing.data.arrays import WindowSet, WindowSets
from jaxbearing.data.recording import Recording, as_recordings
from jaxbearing.data.windows import common_channels, sample_rate_of
from jaxbearing.errors import require
from jaxbearing.methods.recipe import BASIC_RECIPE, Recipe
from jaxbearing.methods.targets import TARGETS
from jaxbearing.training.preparation import as_channels, check_seed, made_alike


def split(
    recordings: Iterable[Recording],
    *,
    window: int = 2048,
    hop: int | None = None,
    protocol: splits.Protocol | None = None,
    condition: str | None = None,
    channels: Sequence[str] | None = None,
    shares: tuple[float, float, float] = BASIC_RECIPE.shares,
    seed: int = 0,
) -> WindowSets:
    """Cut labelled recordings into windows, and divide them into a training, a validation and a test set.

    Args:
        recordings: They are resampled to the lowest rate among them. Copies stay in one set.
        window: Samples in a window.
        hop: Samples from one window to the next. By default the windows do not overlap.
        protocol: What the test set is. By default the strictest that the data allows.
        condition: The load or speed to train on, under the `condition` protocol.
        channels: Their names, in order. By default all the signals that the recordings have in common.
        shares: Of the three sets.
        seed: Draws the split.

    Returns:
        The three sets, with the names of their classes.
    """
    recordings, hop = as_recordings(recordings), window if hop is None else hop
    for name, value in (("window", window), ("hop", hop)):
        require(isinstance(value, int | np.integer) and value >= 1, name, value, "a number of samples from 1")
    splits.check_protocol(protocol, condition)
    check_seed(seed)
    shares = Recipe(shares=shares).shares
    recordings = splits.in_every_condition(recordings) if protocol == "condition" else recordings
    classes = TARGETS["class"].classes(recordings)
    names = (
        common_channels(recordings, len(recordings[0].channels))
        if channels is None
        else as_channels(channels)
    )
    require(0 < len(set(names)) == len(names), "channels", channels, "one or more different names")
    recordings = made_alike(recordings, names, window)
    sets = splits.split(
        recordings, window=window, hop=hop, shares=shares, protocol=protocol, seed=seed, condition=condition
    )
    labels = np.array([classes.index(str(recording.label)) for recording in recordings], np.int32)
    train, validation, test = (
        WindowSet(each, labels[each.owners]) for each in (sets.train, sets.validation, sets.test)
    )
    rate = sample_rate_of(recordings[0])
    return WindowSets(train, validation, test, classes, tuple(names), rate, sets.protocol, sets.shared)
