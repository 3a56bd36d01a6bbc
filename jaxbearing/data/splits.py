"""Protocols: the ways to keep a test side apart from the training side."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from jaxbearing.data.recording import Recording, class_of
from jaxbearing.data.windows import Windows, length_of, sample_rate_of
from jaxbearing.errors import ArgumentError, DataError, require

Protocol = Literal["bearing", "condition", "recording", "time", "paper"]
Outcome = Literal[Protocol, "given"]  # The last is a test set that the user gave.
STRICTEST_FIRST: tuple[Protocol, ...] = ("bearing", "recording", "time")
TRAIN, VALIDATION, TEST = range(3)
Shares = tuple[float, float, float]
Spans = list[tuple[int, int]]  # a recording's (first, stop) samples on each side


@dataclass(frozen=True)
class Split:
    """`hop` is the step between the windows of the training set, in samples."""

    protocol: Outcome
    train: Windows
    validation: Windows
    test: Windows
    hop: int

    @property
    def shared(self) -> list[str]:
        """What the train and test sides have in common, found from the windows themselves."""

        def overlap(key: Callable[[Recording], Hashable]) -> bool:
            return bool(set(map(key, self.train.sources)) & set(map(key, self.test.sources)) - {None})

        shared = ["samples"] if self._shares_samples() else []
        # Of two sets that were given apart, equal names such as `row 0` say nothing; their samples do.
        shares_file = self.protocol != "given" and overlap(_file_of)
        if shares_file or overlap(lambda recording: recording.origin and recording.origin.group):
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
        recordings = self.train.recordings
        groups = np.array(_linked(range(len(recordings)), recordings))
        firsts = (groups << 40) + np.array([*map(_first_sample, recordings)])
        train, test = (np.sort(firsts[side.owners] + side.starts) for side in (self.train, self.test))
        size = self.train.size
        return bool(
            np.any(np.searchsorted(train, test - size, "right") < np.searchsorted(train, test + size))
        )


def _file_of(recording: Recording) -> Hashable:
    return recording.source or id(recording)


def _linked(keys: Sequence[Hashable], recordings: Sequence[Recording]) -> list[int]:
    """A number for each recording, which is the same for two with one key or with shared samples."""
    links = DisjointSet(range(len(keys)))
    first_with: dict[Hashable, int] = {}
    for index, (key, recording) in enumerate(zip(keys, recordings, strict=True)):
        links.merge(index, first_with.setdefault(("key", key), index))
        if recording.origin:
            links.merge(index, first_with.setdefault(("origin", recording.origin.group), index))
    return [links[index] for index in range(len(keys))]


def _first_sample(recording: Recording) -> int:
    """On the time axis that it shares with its copies."""
    return round(recording.origin.seconds * sample_rate_of(recording)) if recording.origin else 0


def split(
    recordings: Sequence[Recording],
    *,
    window: int,
    hop: int,
    shares: Shares,
    protocol: Protocol | None = None,
    seed: int = 0,
    condition: str | None = None,
    train_hop: int | None = None,
) -> Split:
    """Cut and divide the recordings, with every class on the train and test sides.

    Args:
        protocol: By default the strictest that the data allows.
        condition: The one to train on, under the `condition` protocol.
        train_hop: In place of `hop` on the training side. `paper` deals out one set of windows.
    """
    check_protocol(protocol)
    if protocol == "paper":
        windows = Windows.cut(recordings, window, hop)
        sides = _deal(range(len(windows)), [*map(class_of, windows.sources)], shares, "window", seed)
        return Split(
            protocol, windows[sides == TRAIN], windows[sides == VALIDATION], windows[sides == TEST], hop
        )

    def cut(protocol: Protocol) -> Split:
        if protocol == "time":
            spans = _time_spans(recordings, window, shares)
        elif protocol == "condition":
            spans = _condition_spans(recordings, window, shares, condition)
        else:
            spans = _whole_spans(recordings, shares, protocol, seed)
        hops = (train_hop or hop, hop, hop)
        train, validation, test = map(
            partial(Windows.cut, recordings, window), hops, zip(*spans, strict=True)
        )
        return Split(protocol, train, validation, test, hops[TRAIN])

    *stricter, last = (protocol,) if protocol else STRICTEST_FIRST
    for candidate in stricter:
        try:
            return cut(candidate)
        except DataError:
            continue
    return cut(last)


def check_protocol(protocol: Protocol | None, condition: str | None = None) -> None:
    is_known = protocol is None or (isinstance(protocol, str) and protocol in get_args(Protocol))
    require(is_known, "protocol", protocol, f"one of {', '.join(get_args(Protocol))}")
    fits = condition is None or protocol == "condition"
    require(fits, "condition", condition, "left out, but under the condition protocol")


def conditions_of(recordings: Sequence[Recording]) -> list[str]:
    if unknown := [recording for recording in recordings if recording.condition is None]:
        raise DataError(
            f"the condition protocol needs each recording's condition, and {unknown[0].name} names none"
        )
    conditions = list(dict.fromkeys(str(recording.condition) for recording in recordings))
    if len(conditions) < 2:
        raise DataError(f"the condition protocol needs two or more conditions, got only {conditions}")
    return conditions


def in_every_condition(recordings: Sequence[Recording]) -> list[Recording]:
    """Without the classes that some condition lacks, which its model could not learn."""
    conditions, met = conditions_of(recordings), defaultdict(set)
    for recording in recordings:
        met[class_of(recording)].add(recording.condition)
    if lacking := [name for name in met if len(met[name]) < len(conditions)]:
        if len(met) - len(lacking) < 2:
            raise DataError(
                f"the condition protocol needs two or more classes in each of {conditions}, and some of "
                f"these lack {lacking}: leave those conditions out, or choose another protocol"
            )
        logging.getLogger("jaxbearing").warning("left out, since some conditions lack them: %s", lacking)
    return [recording for recording in recordings if class_of(recording) not in lacking]


def _all_on(side: int, recording: Recording) -> Spans:
    return [(0, length_of(recording) if each == side else 0) for each in (TRAIN, VALIDATION, TEST)]


def _whole_spans(
    recordings: Sequence[Recording], shares: Shares, protocol: Protocol, seed: int
) -> list[Spans]:
    if protocol == "bearing" and (unknown := [r for r in recordings if r.bearing is None]):
        raise DataError(
            f"the bearing protocol needs each recording's bearing, and {unknown[0].name} names none"
        )
    groups = _linked([r.bearing if protocol == "bearing" else _file_of(r) for r in recordings], recordings)
    sides = _deal(groups, [*map(class_of, recordings)], shares, protocol, seed)
    return [*map(_all_on, sides, recordings)]


def _condition_spans(
    recordings: Sequence[Recording], window: int, shares: Shares, condition: str | None
) -> list[Spans]:
    if condition not in (conditions := conditions_of(recordings)):
        raise ArgumentError(f"condition must be the one to train on, among {conditions}, got {condition!r}")

    first_of_group: dict[int, Recording] = {}
    for recording in recordings:
        copy = first_of_group.setdefault(recording.origin.group, recording) if recording.origin else recording
        if copy.condition != recording.condition:
            raise DataError(
                f"{copy.name} ({copy.condition}) and {recording.name} ({recording.condition}) hold the same "
                "samples, but name different conditions: keep one of them, or correct its condition"
            )

    def spans(recording: Recording) -> Spans:
        if recording.condition != condition:
            return _all_on(TEST, recording)
        length = length_of(recording)
        validation = round(length * shares[VALIDATION])
        end = length - validation if window <= validation <= length - window else length
        return [(0, end), (end, length), (0, 0)]

    return [*map(spans, recordings)]


def _time_spans(recordings: Sequence[Recording], window: int, shares: Shares) -> list[Spans]:
    """Recordings that share samples are divided as the one recording that they make up."""
    groups = _linked(range(len(recordings)), recordings)
    edges: dict[int, list[int]] = defaultdict(list)
    for group, recording in zip(groups, recordings, strict=True):
        edges[group] += [_first_sample(recording), _first_sample(recording) + length_of(recording)]
    extents = {group: (min(own), max(own)) for group, own in edges.items()}

    spans = []
    for group, recording in zip(groups, recordings, strict=True):
        first, stop = extents[group]
        whole = np.array(_divided_in_time(recording, stop - first, window, shares))
        own = np.clip(whole + first - _first_sample(recording), 0, length_of(recording))
        spans.append([(start, end) for start, end in own.tolist()])
    return spans


def _divided_in_time(recording: Recording, length: int, window: int, shares: Shares) -> Spans:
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
    groups: Sequence[Hashable], classes: Sequence[str], shares: Shares, unit: str, seed: int
) -> np.ndarray:
    """A side for each item, keeping groups whole and each class near its shares.

    A group may hold several classes, as a bearing recorded healthy and then faulty does. So the rarest
    class chooses first, and no class gives up its last training group.
    """
    rng = np.random.default_rng(seed)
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
