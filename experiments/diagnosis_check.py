"""How often `jaxbearing diagnose` is right: on simulated healthy and faulty machines, and on CWRU."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy import signal

from jaxbearing.bearings import CATALOGUE, FAULT_TYPES
from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.parsing import option, parse
from jaxbearing.data.recording import Recording
from jaxbearing.data.simulator import simulate
from jaxbearing.diagnosis.verdict import diagnose
from jaxbearing.report.table import Table

Case = tuple[str, Recording]  # its row in the table, and one channel with its true faults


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


def simulated_faults(seeds: Iterable[int]) -> Iterator[Case]:
    """`jb.simulate` for 4 s at 900 to 3000 rpm, with the rpm given 2% too high or too low."""
    for seed, bearing, fault in product(seeds, ["6203", "6205"], FAULT_TYPES):
        rpm = np.random.default_rng(seed).uniform(900, 3000)
        recording = simulate(fault, bearing=seed, rpm=rpm, duration=4, geometry=CATALOGUE[bearing])
        channels = {"vibration": recording.channels["vibration"]}
        yield f"{bearing} {fault}", replace(recording, channels=channels, rpm=rpm * (0.98, 1.02)[seed % 2])


def cwru_faults(source: Path) -> Iterator[Case]:
    """The sensor at the faulty end of each of the 72 files."""
    from jaxbearing.data.datasets import load_dataset

    for recording in load_dataset("cwru", source=source, config="unseen_bearings"):
        end = str(recording.bearing)[:2]
        yield "".join(recording.faults or ()), replace(recording, channels={end: recording.channels[end]})


def tally(cases: Iterable[Case]) -> dict[str, Counter[str]]:
    """For each row, how many verdicts were `right`, `wrong`, `none` and `inconclusive`."""
    rows: dict[str, Counter[str]] = {}
    for row, recording in cases:
        (result,) = diagnose(recording).values()
        named = "right" if result.verdict in (recording.faults or ()) else "wrong"
        rows.setdefault(row, Counter())[named if result.verdict in FAULT_TYPES else result.verdict] += 1
    return rows


def table(title: str, rows: dict[str, Counter[str]]) -> str:
    outcomes = ["right", "wrong", "none", "inconclusive"]
    total = {"all": sum(rows.values(), Counter())} if len(rows) > 1 else {}
    cells = [[row, *(str(counts[name]) for name in outcomes)] for row, counts in (rows | total).items()]
    return Table([title, *outcomes], cells).markdown()


@dataclass(frozen=True)
class Options:
    source: Path | None = option(
        "A folder with CWRU's files. Without it, only simulated signals are checked.", type=Path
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
        first = options.seed
        if options.source:
            print(table("CWRU, faulty end", tally(cwru_faults(options.source))))
        healthy = (("healthy", healthy_machine(seed)) for seed in range(first, first + options.healthy))
        print(table("Simulated", tally(healthy)))
        print(table("Simulated", tally(simulated_faults(range(first, first + options.faulty)))))


if __name__ == "__main__":
    main()
