"""How often `jaxbearing diagnose` is right: on simulated machines, and on real recordings."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import signal

from jaxbearing.bearings import CATALOGUE, FAULT_TYPES, Geometry, geometry_of
from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.parsing import option, parse
from jaxbearing.data.readers import pick_channels, read
from jaxbearing.data.recording import Recording
from jaxbearing.data.simulator import CLASSES, simulate
from jaxbearing.data.windows import sample_rate_of
from jaxbearing.diagnosis.stretch import TURNS_FOR_NONE
from jaxbearing.diagnosis.verdict import diagnose
from jaxbearing.errors import DataError
from jaxbearing.report.table import Table

Case = tuple[str, Recording]  # its row in the table, and one channel with its true faults
TACH = "tacho"
RACES = {"I": "inner", "O": "outer"}
# The rpm given over the true one. Most of these put one part's line at another part's frequency.
FURTHER_OFF = (0.5, 0.66, 0.76, 0.87, 1.15, 1.31, 1.51, 2.0)
IMS_START, IMS_INTERVAL, IMS_ONSET = datetime(2004, 2, 12, 10, 32, 39), timedelta(minutes=10), 533
UESTC_BEARING = Geometry(8, 7.94, 33.5)  # inferred from the recordings, since it is not published


class Goal(NamedTuple):
    """The least share of right verdicts and the most of wrong ones, over the rows that match a pattern."""

    name: str
    rows: str
    right: float = 0.9
    wrong: float = 0.0

    def judged(self, counts: Counter[str]) -> str:
        total = counts.total()
        least, most = math.ceil(self.right * total - 1e-9), math.floor(self.wrong * total)
        wanted = [f"{least} right"] * (least > 0) + [f"at most {most} wrong" if most else "none wrong"] * (
            most < total
        )
        is_met = counts["right"] >= least and counts["wrong"] <= most
        return f"{', '.join(wanted)}: {'met' if is_met else 'MISSED'}"


GOALS = (
    Goal("all 72 files", "^72 files", right=52 / 72),
    Goal("rpm 6% off", "race faults, rpm 6% off"),
    Goal("drifting", "drifting"),
    Goal("rpm further off", "further off", right=0),
    Goal("IMS test 2, bearing 1", "560 to 980", wrong=1),
    Goal("all healthy CWRU and IMS", "healthy$", wrong=1 / 200),
    Goal("all healthy machines", "^healthy machines", wrong=1 / 200),
    Goal("all UESTC", "^UESTC"),
    Goal("all run-ups", "run-up", wrong=1),
)


def healthy_machine(seed: int) -> Recording:
    """Simulated: coloured noise, shaft and mains harmonics, other tones and knocks. Its rpm is ±2%."""
    rng = np.random.default_rng(seed)
    rate, rpm = rng.choice([8000, 12_000, 20_000, 25_600]), rng.uniform(600, 3600)
    time = np.arange(int(rate * rng.choice([1, 2, 4, 10], p=[0.3, 0.4, 0.2, 0.1]))) / rate
    wander = rng.choice([0, 0.001, 0.005]) * np.sin(
        2 * np.pi * (rng.uniform(0.05, 0.5) * time + rng.uniform())
    )
    turns = np.cumsum(1 + wander) * rpm / 60 / rate
    mains = (rng.choice([50, 60]) + rng.uniform(-0.1, 0.1)) * time

    def tones(cycles: np.ndarray, harmonics: int | np.integer) -> np.ndarray:
        k = np.arange(1, harmonics + 1)
        sines = zip(k, 10 ** rng.uniform(-1.5, 1, harmonics) / k, rng.uniform(size=harmonics), strict=True)
        return sum((a * np.sin(2 * np.pi * (k * cycles + phase)) for k, a, phase in sines), 0 * cycles)

    def ring(force: np.ndarray) -> np.ndarray:
        mode = signal.iirpeak(rng.uniform(0.05, 0.45), rng.uniform(3, 30), fs=1)
        return signal.lfilter(*mode, force) / np.linalg.norm(signal.lfilter(*mode, signal.unit_impulse(2048)))

    def strikes(cycles: np.ndarray) -> np.ndarray:
        return np.diff(np.floor(cycles), prepend=0) * rng.lognormal(rng.uniform(1, 4), 0.2, len(time))

    noise = rng.normal(size=(3, len(time)))
    x = 0.3 * noise[0] + 0.5 * signal.lfilter([1], [1, -rng.uniform(0, 0.99)], noise[1])
    x += ring(noise[2]) * (1 + rng.choice([0, 0.5]) * np.sin(2 * np.pi * turns))
    x += tones(turns, rng.integers(11)) + tones(mains, rng.integers(8))
    for _ in range(rng.integers(8)):
        x += tones(10 ** rng.uniform(1.3, np.log10(rate / 8)) * time, rng.integers(1, 4))
    knocks = rng.uniform(size=len(time)) < 10 ** rng.uniform(-0.5, 1.7) / rate
    x += ring(knocks * rng.lognormal(3, 1, len(time)))
    # One machine in five knocks with the shaft, and one in five has the spikes of a rectifier.
    for cycles in (turns * rng.choice([1, 1, 1, 2, 3, 4, 5]), 2 * mains):
        x += (rng.uniform() < 0.2) * ring(strikes(cycles))
    geometry = CATALOGUE[rng.choice(["6203", "6205"])]
    given = rpm * rng.uniform(0.98, 1.02)
    return Recording({"vibration": x}, float(rate), faults=(), rpm=given, geometry=geometry, simulated=True)


def healthy_machines(seeds: Iterable[int]) -> Iterator[Case]:
    """Those that are too short for a verdict of `none` have a row of their own."""
    for recording in map(healthy_machine, seeds):
        turns = len(recording.channels["vibration"]) / sample_rate_of(recording) * (recording.rpm or 0) / 60
        yield "healthy machines" + f", under {TURNS_FOR_NONE} turns" * (turns < TURNS_FOR_NONE), recording


def simulated_faults(seeds: Iterable[int]) -> Iterator[Case]:
    """`jb.simulate` for 4 s at 900 to 3000 rpm, with the rpm given 6% too high or too low."""
    for seed, bearing, fault in product(seeds, ["6203", "6205"], FAULT_TYPES):
        rpm = np.random.default_rng(seed).uniform(900, 3000)
        recording = _simulated(fault, seed, bearing, rpm=rpm, duration=4)
        yield f"{fault}, rpm 6% off", replace(recording, rpm=rpm * (0.94, 1.06)[seed % 2])


def simulated_speeds(seeds: Iterable[int]) -> Iterator[Case]:
    """Run-ups from 600 to 2400 rpm in 10 s with a tachometer, and 20 s at 120 to 300 rpm."""
    for seed, fault in product(seeds, CLASSES):
        bearing = ("6203", "6205")[seed % 2]
        yield f"{fault}, run-up", _simulated(fault, seed, bearing, rpm=(600, 2400), duration=10)
        if fault in ("healthy", "inner", "outer"):
            rpm = np.random.default_rng(seed).uniform(120, 300)
            yield f"{fault}, 120 to 300 rpm", _simulated(fault, seed, bearing, rpm=rpm, duration=20)


def _simulated(fault: str, seed: int, bearing: str, **settings: Any) -> Recording:
    recording = simulate(fault, bearing=seed, geometry=CATALOGUE[bearing], **settings)
    return pick_channels(recording, [name for name in ("vibration", TACH) if name in recording.channels])


def drifting(recording: Recording, drift: float) -> Recording:
    """Warped in time, so that the speed rises evenly by this share. Its resonances drift too."""
    ((name, x),) = recording.channels.items()
    fine, time = signal.resample_poly(x, 8, 1), np.linspace(0, 1, len(x))
    warped = np.interp((time + drift / 2 * (time**2 - time)) * (len(fine) - 8), np.arange(len(fine)), fine)
    return replace(recording, channels={name: warped})


def cwru_faults(source: Path) -> Iterator[Case]:
    """The sensor at the faulty end of each of the 72 files, and the drive end's race faults made harder."""
    from jaxbearing.data.datasets import load_dataset

    for whole in load_dataset("cwru", source=source, config="unseen_bearings"):
        end, (fault,), rpm = str(whole.bearing)[:2], whole.faults or (), whole.rpm or 0
        recording = pick_channels(whole, [end])
        yield f"72 files: {fault}", recording
        # The 14 mil outer fault shows no impacts at any speed.
        if end == "DE" and fault != "ball" and whole.label != "outer-014":
            for sign in (-1, 1):
                yield "20 drive-end race faults, rpm 6% off", replace(recording, rpm=rpm * (1 + sign * 0.06))
                yield "20 drive-end race faults, drifting by 8%", drifting(recording, sign * 0.08)
            for factor in FURTHER_OFF:
                yield "20 drive-end race faults, rpm further off", replace(recording, rpm=rpm * factor)


def _labelled(path: Path, rate: float | None, rpm: float, bearing: Any, fault: str | None) -> Recording:
    faults = (fault,) if fault else ()
    return replace(read(path, sample_rate=rate), rpm=rpm, geometry=geometry_of(bearing), faults=faults)


def other_rigs(folder: Path) -> Iterator[Case]:
    """`cwru/97.mat`, `hit_sm/`, `mfpt/` and `paderborn/`, whose three files are model-labelled."""
    for path in folder.glob("cwru/97.mat"):
        for end, bearing in (("DE", "6205"), ("FE", "6203")):
            yield "CWRU, healthy", pick_channels(_labelled(path, None, 1797, bearing, None), [end])
    for path in sorted(folder.glob("hit_sm/*_900.mat")):
        yield "HIT-SM", _labelled(path, 51_200, 900, "6205", RACES.get(path.name[0]))
    for path in sorted(folder.glob("mfpt/*RaceFault*.mat")):
        yield "MFPT", _labelled(path, None, 1500, "mfpt", RACES[path.name[0]])
    for name, rpm, fault in (("D00", 900, None), ("D02", 1500, "outer"), ("D08", 1500, "inner")):
        for path in folder.glob(f"paderborn/{name}.mat"):
            yield "Paderborn", _labelled(path, 64_000, rpm, "6203", fault)


def field_machines(folder: Path) -> Iterator[Case]:
    """`ims1/` (presumed healthy), `ims2/` (all snapshots or some) and `uestc/`, by the original names."""
    for path in sorted(folder.glob("ims1/2003.*")):
        recording = _labelled(path, 20_480, 2000, "za-2115", None)
        yield from (("IMS test 1, healthy", pick_channels(recording, [name])) for name in recording.channels)
    for path in sorted(folder.glob("ims2/2004.*")):
        snapshot = 1 + round((datetime.strptime(path.name, "%Y.%m.%d.%H.%M.%S") - IMS_START) / IMS_INTERVAL)
        if snapshot < IMS_ONSET:
            recording = _labelled(path, 20_480, 2000, "za-2115", None)
            yield from (
                ("IMS test 2, healthy", pick_channels(recording, [name])) for name in recording.channels
            )
        elif 560 <= snapshot <= 980:
            recording = _labelled(path, 20_480, 2000, "za-2115", "outer")
            yield "IMS test 2, bearing 1, snapshots 560 to 980", pick_channels(recording, ["1"])
    for path in sorted(folder.glob("uestc/[NIO]_*.mat")):
        kind, rpm, repeat = path.stem.split("_")
        row = "UESTC, first repeats" if repeat == "1" else "UESTC, other repeats"
        yield row, _labelled(path, 20_000, float(rpm), UESTC_BEARING, RACES.get(kind))


def tally(cases: Iterable[Case]) -> dict[str, Counter[str]]:
    """For each row, how many verdicts were `right`, `wrong`, `missed` and `inconclusive`.

    A verdict is wrong if it names any part that is sound, even beside the damaged one. `none` is right for a
    healthy bearing, and misses a fault.
    """
    rows: dict[str, Counter[str]] = {}
    for row, recording in cases:
        (result,) = diagnose(recording, tach=TACH if TACH in recording.channels else None).values()
        if result.verdict == "inconclusive":
            outcome = "inconclusive"
        elif set(result.faults) - set(recording.faults or ()):
            outcome = "wrong"
        else:
            outcome = "missed" if recording.faults and not result.faults else "right"
        rows.setdefault(row, Counter())[outcome] += 1
    return rows


def table(title: str, rows: dict[str, Counter[str]]) -> str:
    """The rows, and for each goal the total of the rows that it covers."""
    outcomes = ["right", "wrong", "missed", "inconclusive"]
    cells = [[row, *(str(rows[row][name]) for name in outcomes), ""] for row in sorted(rows)]
    for goal in GOALS:
        covered = [cell for cell in cells if cell[0] in rows and re.search(goal.rows, cell[0])]
        total = sum((rows[cell[0]] for cell in covered), Counter[str]())
        if len(covered) == 1:
            covered[0][-1] = goal.judged(total)
        elif covered:
            cells.append([goal.name, *(str(total[name]) for name in outcomes), goal.judged(total)])
    return Table([title, *outcomes, "goal"], cells).markdown()


@dataclass(frozen=True)
class Options:
    source: Path | None = option("A folder with CWRU's files.", type=Path)
    recordings: Path | None = option(
        "A folder with any of cwru/, hit_sm/, mfpt/, paderborn/, ims1/, ims2/ and uestc/.", type=Path
    )
    healthy: int = option("How many simulated healthy machines. By default 1000.", 1000, type=int)
    faulty: int = option(
        "How many simulated bearings of each fault type and geometry. By default 25.", 25, type=int
    )
    seed: int = option(
        "The first seed. Those below 10,000 were used in designing the verdict.", 100_000, type=int
    )


def main(arguments: Sequence[str] | None = None) -> None:
    with user_errors():
        options = parse(Options, __doc__, arguments)
        if options.source:
            print(table("CWRU", tally(cwru_faults(options.source))))
        if options.recordings:
            rows = tally(chain(other_rigs(options.recordings), field_machines(options.recordings)))
            if not rows:
                raise DataError(f"{options.recordings} holds none of the folders that --help lists")
            print(table("Other recordings", rows))
        healthy = healthy_machines(range(options.seed, options.seed + options.healthy))
        seeds = range(options.seed, options.seed + options.faulty)
        print(table("Simulated", tally(chain(healthy, simulated_faults(seeds), simulated_speeds(seeds)))))


if __name__ == "__main__":
    main()
