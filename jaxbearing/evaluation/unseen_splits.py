"""The signals and splits of the unseen-bearing benchmark (Vieira et al., arXiv:2509.22267)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from typing import NamedTuple

import numpy as np

from jaxbearing.data.datasets import load_dataset
from jaxbearing.data.recording import Recording
from jaxbearing.data.simulator import simulated_dataset
from jaxbearing.diagnosis.verdict import diagnose
from jaxbearing.errors import DataError, require

CONFIGS = {"cwru": "unseen_bearings", "paderborn": "unseen_bearings", "ottawa": "all"}
TUNING_DRAWS = 5  # settings were chosen on these, so they are never scored
TUNING_SEED = 2**31  # above every seed that a user can give


class Signal(NamedTuple):
    """A recording goes to the side of its `owner`: the bearing under test when it was made.

    `bystander` names the sensor, where it sits on another bearing, which is healthy.
    """

    recording: Recording
    owner: str
    bystander: str | None = None


class BearingSplit(NamedTuple):
    """`train` and `test` hold a yes or no for each signal. Some are on neither side."""

    test_bearings: tuple[str, ...]
    healthy_in_training: str | None  # the sensor
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A draw takes `held_out` test bearings from each of the `groups`."""

    signals: list[Signal]
    groups: dict[str, list[str]]
    held_out: int

    @classmethod
    def load(cls, dataset: str, source: str | PathLike[str] | None = None) -> "Benchmark":
        if dataset == "simulated":
            require(source is None, "--dataset", dataset, f"one of {', '.join(CONFIGS)} to read a --source")
            return cls.by_fault(simulated_dataset(bearings=5, duration=3.0))
        recordings = load_dataset(dataset, source=source, config=CONFIGS[dataset])
        if dataset == "cwru":
            return cls.by_end(recordings)
        return cls.by_fault(list(map(_at_measured_speed, recordings)) if dataset == "ottawa" else recordings)

    @classmethod
    def by_fault(cls, recordings: Sequence[Recording]) -> "Benchmark":
        """Two bearings of each fault type are held out, with their recordings from before the fault."""
        signals = [Signal(recording, str(recording.bearing)) for recording in recordings]
        faults: dict[str, set[str]] = defaultdict(set)
        for recording, owner, _ in signals:
            faults[owner].update(recording.faults or ())
        return cls(
            signals, _grouped({name: "+".join(sorted(f)) or "healthy" for name, f in faults.items()}), 2
        )

    @classmethod
    def by_end(cls, files: Sequence[Recording]) -> "Benchmark":
        """CWRU: a file gives a signal for each end's sensor, with the geometry of the bearing there."""
        geometries = {str(file.bearing)[:2]: file.geometry for file in files}
        signals = []
        for file in files:
            owner = str(file.bearing)  # such as DE-inner-007
            for sensor, geometry in geometries.items():
                if sensor not in file.channels:
                    raise DataError(f"{file.name} lacks the {sensor} sensor: get the original file")
                channels, source = {"vibration": file.channels[sensor]}, f"{file.name}, {sensor}"
                one = replace(file, channels=channels, geometry=geometry, source=source)
                healthy = replace(one, label="healthy", faults=(), bearing=f"{sensor}-healthy")
                signals.append(Signal(one, owner) if owner[:2] == sensor else Signal(healthy, owner, sensor))
        return cls(signals, _grouped({owner: owner.rpartition("-")[0] for _, owner, _ in signals}), 1)

    def __post_init__(self) -> None:
        for group, bearings in self.groups.items():
            if len(bearings) <= self.held_out:
                raise DataError(
                    f"the benchmark tests {self.held_out} {group} bearings and trains on others, but found "
                    f"only {', '.join(bearings)}: give a source with all the dataset's bearings"
                )

    def tuning_splits(self) -> list[BearingSplit]:
        """The only ones to choose settings on."""
        draws = islice(self._draws(TUNING_SEED), TUNING_DRAWS)
        return [split for draw in draws for split in self._ways(draw)]

    def splits(self, count: int, seed: int) -> list[BearingSplit]:
        """All different, and none among the tuning splits."""
        tuning = self.tuning_splits()
        most = (self._possible_draws - TUNING_DRAWS) * len(tuning) // TUNING_DRAWS
        require(1 <= count <= most, "--repeats", count, f"from 1 to {most} for these bearings")
        used = {split.test_bearings for split in tuning}
        draws = (draw for draw in self._draws(seed) if draw not in used)
        return list(islice((split for draw in draws for split in self._ways(draw)), count))

    @property
    def _possible_draws(self) -> int:
        return math.prod(math.comb(len(bearings), self.held_out) for bearings in self.groups.values())

    def _draws(self, seed: int) -> Iterator[tuple[str, ...]]:
        rng, seen = np.random.default_rng(seed), set[tuple[str, ...]]()
        while len(seen) < self._possible_draws:
            picks = [rng.choice(bearings, self.held_out, replace=False) for bearings in self.groups.values()]
            if (draw := tuple(sorted(np.concatenate(picks).tolist()))) not in seen:
                seen.add(draw)
                yield draw

    def _ways(self, draw: tuple[str, ...]) -> Iterator[BearingSplit]:
        """Each end has one healthy bearing, so one end's is for training and the other's for testing."""
        drawn = np.array([signal.owner in draw for signal in self.signals])
        sensors = np.array([signal.bystander or "" for signal in self.signals])
        for taught in np.unique(sensors[sensors != ""]).tolist() or [None]:
            train = ~drawn & ((sensors == "") | (sensors == taught))
            yield BearingSplit(draw, taught, train, drawn & (sensors != taught))


def _grouped(group_of: dict[str, str]) -> dict[str, list[str]]:
    return {
        group: sorted(bearing for bearing in group_of if group_of[bearing] == group)
        for group in sorted(set(group_of.values()))
    }


def _at_measured_speed(recording: Recording) -> Recording:
    """Ottawa's logged speed is unreliable, so its recordings hold only a nominal one."""
    shown = diagnose(replace(recording, channels={"vibration": recording.channels["vibration"]}))["vibration"]
    return replace(recording, rpm=shown.measured_rpm or recording.rpm)
