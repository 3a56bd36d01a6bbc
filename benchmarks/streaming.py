"""Train on simulated data the size of all of Paderborn: streamed, and then held in memory."""

import json
import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

import jaxbearing as jb
from benchmarks.__main__ import hardware
from jaxbearing import backend
from jaxbearing.cli.parsing import option, parse
from jaxbearing.cli.process import set_up
from jaxbearing.cli.train import method_named
from jaxbearing.data.datasets import recordings_of
from jaxbearing.data.simulator import CLASSES
from jaxbearing.files import scratch_folder
from tfds_builders.builder import BearingBuilder, Selection
from tfds_builders.catalogue import SKF_6205, Entry
from tfds_builders.native import Signals

RATE, SECONDS, BEARINGS = 64_000.0, 4.0, 6  # Paderborn's rate and length, and bearings per class
MOST_BYTES, LEAST_SPEED = 4e9, 0.7


@cache
def _bearing(name: str) -> jb.Recording:
    fault, number = name.split("-")
    return jb.simulate(fault, bearing=int(number), sample_rate=RATE, duration=SECONDS)


class Simulated(BearingBuilder):
    """Simulated recordings. To be quick to make, a bearing's are circular shifts of one simulation."""

    CHANNELS = ("vibration", "sound", "current")
    ORIGINALS = ()
    HOMEPAGE = CITATION = LICENCE = "simulated"

    def _addresses(self, original: Any) -> list[str]:
        return []

    def _download(self, folder: Path) -> None:
        pass

    def _paths(self) -> Iterator[tuple[Entry, Path]]:
        return ((entry, Path(entry.file)) for entry in self._entries)

    def _read(self, entry: Entry, path: Path) -> Signals:
        channels = _bearing(entry.bearing).channels
        return Signals({name: np.roll(x, 97 * int(entry.file)) for name, x in channels.items()}, RATE)


def simulated(gigabytes: float, folder: str) -> list[jb.Recording]:
    entries = []
    for index in range(round(gigabytes * 1e9 / (4 * len(Simulated.CHANNELS) * RATE * SECONDS))):
        fault, bearing = CLASSES[index % len(CLASSES)], index // len(CLASSES) % BEARINGS
        entries.append(Entry(str(index), fault, (), f"{fault}-{bearing}", "1800 rpm", SKF_6205))
    builder = Simulated(config=Selection("all", entries=entries), data_dir=folder)
    return [replace(recording, simulated=True) for recording in recordings_of(builder)]


def _peak_bytes() -> int:
    """The most memory that this process has held. psutil knows it only on Windows, which lacks `resource`."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(name: str, epochs: int, gigabytes: float, folder: str, in_memory: bool) -> dict[str, Any]:
    """Seconds by the clock and of CPU time: of the steps after the first dispatch, and of the whole run."""
    set_up()
    method, recordings, marks = method_named(name), simulated(gigabytes, folder), []

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])

    started = now()
    if in_memory:
        backend.HOST_TABLE_BYTES = sys.maxsize
        read = Simulated.CHANNELS[: method.channel_count]
        recordings = [replace(r, channels={key: r.channels[key] for key in read}) for r in recordings]
    result = jb.evaluate(
        method, recordings, epochs=epochs, progress=lambda done, *_: marks.append((done, now()))
    )
    (first, began), *_, (last, ended) = [mark for mark in marks if mark[0]]
    return {
        "steps": last - first,
        "seconds": {"steps": (ended - began).tolist(), "whole run": (now() - started).tolist()},
        "peak_bytes": _peak_bytes(),
        "loss": result.history[-1].loss,
    }


@dataclass(frozen=True)
class Options:
    method: str = option("A built-in method. By default wdcnn.", "wdcnn")
    epochs: int = option("By default 1.", 1, type=int)
    gigabytes: float = option("The size of the dataset. By default 8.", 8.0, type=float)
    folder: Path = option(
        "Where the dataset lies meanwhile. By default $TMPDIR or /var/tmp.", Path(scratch_folder()), type=Path
    )


def main(method: str, epochs: int, gigabytes: float, folder: Path) -> None:
    """Print the figures as JSON. Each side runs in a fresh process."""
    with (
        TemporaryDirectory(dir=folder) as data,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(_prepare, gigabytes, data).result()
        streamed, held = (
            fresh.submit(measure, method, epochs, gigabytes, data, side).result() for side in (False, True)
        )
    speeds = {
        part: dict(zip(("clock", "cpu"), np.divide(held["seconds"][part], seconds).tolist(), strict=True))
        for part, seconds in streamed["seconds"].items()
    }
    goals = {
        "same loss": streamed["loss"] == held["loss"],
        "memory": streamed["peak_bytes"] <= MOST_BYTES,
        **{f"speed of the {part}": speed["clock"] >= LEAST_SPEED for part, speed in speeds.items()},
    }
    job = {"method": method, "epochs": epochs, "gigabytes": gigabytes, "hardware": hardware()}
    print(
        json.dumps(
            {**job, "streamed": streamed, "in_memory": held, "speed": speeds, "goals_met": goals}, indent=1
        )
    )


def _prepare(gigabytes: float, folder: str) -> None:
    simulated(gigabytes, folder)


if __name__ == "__main__":
    main(**vars(parse(Options, __doc__, None)))
