"""Protocols: the ways to keep a test side apart from the training side."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import Windows, length_of
from jaxbearing.errors import ArgumentError, DataError

Protocol = Literal["bearing", "recording", "time", "paper"]
STRICTEST_FIRST: tuple[Protocol, ...] = ("bearing", "recording", "time")
TRAIN, VALIDATION, TEST = range(3)
Shares = tuple[float, float, float]


@dataclass(frozen=True)
class Split:
    protocol: Protocol
    train: Windows
    validation: Windows
    test: Windows

    @property
    def shared(self) -> list[str]:
        """What the train and test sides have in common, found from the windows themselves."""

        def overlap(key: Callable[[Recording], Hashable]) -> bool:
            return bool(set(map(key, self.train.sources)) & set(map(key, self.test.sources)) - {None})

        shared = ["samples"] if self._shares_samples() else []
        if overlap(_file_of):
            return [*shared, "recordings", "bearings"]
        if overlap(lambda recording: recording.bearing):
            return ["bearings"]
        return (
            ["perhaps bearings (not identified)"]
            if any(r.bearing is None for r in self.test.recordings)
            else []
        )

    def _shares_samples(self) -> bool:
        # On one line with the recordings far apart, so that only nearest neighbours need comparing.
        train, test = (np.sort((side.owners << 40) + side.starts) for side in (self.train, self.test))
        size = self.train.size
        return bool(
            np.any(np.searchsorted(train, test - size, "right") < np.searchsorted(train, test + size))
        )


def _file_of(recording: Recording) -> Hashable:
    return recording.source or id(recording)


def _class_of(recording: Recording) -> str:
    return recording.label or "+".join(recording.faults or ["healthy"])


def split(
    recordings: Sequence[Recording],
    *,
    window: int,
    hop: int,
    shares: Shares,
    protocol: Protocol | None = None,
    seed: int = 0,
) -> Split:
    """Cut and divide the recordings, with every class on the train and test sides.

    Without a `protocol`, the strictest that the data allows is used.
    """
    if protocol is not None and protocol not in get_args(Protocol):
        raise ArgumentError(f"protocol must be one of {', '.join(get_args(Protocol))}, got {protocol!r}")
    *stricter, last = (protocol,) if protocol else STRICTEST_FIRST
    for candidate in stricter:
        try:
            return _split(recordings, window, hop, shares, candidate, seed)
        except DataError:
            continue
    return _split(recordings, window, hop, shares, last, seed)


def _split(
    recordings: Sequence[Recording], window: int, hop: int, shares: Shares, protocol: Protocol, seed: int
) -> Split:
    if protocol == "time":
        spans = zip(*(_time_spans(recording, window, shares) for recording in recordings), strict=True)
        return Split(protocol, *(Windows.cut(recordings, window, hop, side) for side in spans))

    windows = Windows.cut(recordings, window, hop)
    groups: Sequence[Hashable]
    if protocol == "paper":
        groups = range(len(windows))
    elif protocol == "recording":
        groups = [_file_of(recording) for recording in windows.sources]
    elif unknown := [recording for recording in recordings if recording.bearing is None]:
        raise DataError(
            f"the bearing protocol needs each recording's bearing, and {unknown[0].name} names none"
        )
    else:
        groups = [recording.bearing for recording in windows.sources]
    classes = [_class_of(recording) for recording in windows.sources]
    unit = "window" if protocol == "paper" else protocol
    sides = _deal(groups, classes, shares, unit, np.random.default_rng(seed))
    return Split(protocol, *(windows[sides == side] for side in (TRAIN, VALIDATION, TEST)))


def _time_spans(recording: Recording, window: int, shares: Shares) -> list[tuple[int, int]]:
    length = length_of(recording)
    if length < 2 * window:
        raise DataError(
            f"{recording.name} has {length} samples, too few for a window of {window} on both the train and "
            "test sides: use a longer recording or a shorter window"
        )
    test = min(max(round(length * shares[TEST]), window), length - window)
    validation = round(length * shares[VALIDATION])
    if validation < window or length - test - validation < window:
        validation = 0
    return [
        (0, length - test - validation),
        (length - test - validation, length - test),
        (length - test, length),
    ]


def _deal(
    groups: Sequence[Hashable], classes: Sequence[str], shares: Shares, unit: str, rng: np.random.Generator
) -> np.ndarray:
    """A side for each item, keeping groups whole and each class near its shares.

    A group may hold several classes, as a bearing recorded healthy and then faulty does. So the rarest
    class chooses first, and no class gives up its last training group.
    """
    members: dict[str, dict[Hashable, None]] = defaultdict(dict)  # dicts keep their order, sets do not
    holds: dict[Hashable, set[str]] = defaultdict(set)
    for group, name in zip(groups, classes, strict=True):
        members[name][group] = None
        holds[group].add(name)
    sides = dict.fromkeys(holds, TRAIN)
    counts = {name: [len(own), 0, 0] for name, own in members.items()}

    for side, least in ((TEST, 1), (VALIDATION, 0)):
        for name in sorted(members, key=lambda name: len(members[name])):
            own = list(members[name])
            quota = max(least, round(len(own) * shares[side]))
            for group in (own[index] for index in rng.permutation(len(own))):
                spare = sides[group] == TRAIN and all(counts[held][TRAIN] > 1 for held in holds[group])
                if spare and counts[name][side] < quota:
                    sides[group] = side
                    for held in holds[group]:
                        counts[held][TRAIN] -= 1
                        counts[held][side] += 1
            if counts[name][side] < least:
                raise DataError(
                    f"class {name!r} has {len(own)} {unit}(s), too few to hold one out and still train on "
                    "every class: add data or choose another protocol"
                )
    return np.array([sides[group] for group in groups])
