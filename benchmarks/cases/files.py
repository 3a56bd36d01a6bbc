"""`jb.read` against the library that a user would otherwise call, on files of four channels of noise.

The peers only load the numbers. `jb.read` also finds the layout and the sample rate, and checks every sample.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import nptdms
import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import soundfile

import jaxbearing as jb
from benchmarks.harness import Call, Peer, Workload

NAMES = ("a", "b", "c", "d")
SAMPLE_RATE = 12_000
GOAL = 0.5  # Checking the samples may take as long as loading them.

Channels = dict[str, np.ndarray]


def write_csv(path: Path, channels: Channels) -> None:
    times = np.arange(len(channels["a"])) / SAMPLE_RATE
    pyarrow.csv.write_csv(pyarrow.table({"time": times, **channels}), path)


def write_tdms(path: Path, channels: Channels) -> None:
    properties = {"wf_increment": 1 / SAMPLE_RATE}
    with nptdms.TdmsWriter(path) as file:
        file.write_segment([nptdms.ChannelObject("run", *each, properties) for each in channels.items()])


def write_hdf5(path: Path, channels: Channels) -> None:
    with h5py.File(path, "w") as file:
        file.update(channels)


def write_wav(path: Path, channels: Channels) -> None:
    soundfile.write(path, np.stack(list(channels.values()), axis=1), SAMPLE_RATE, "FLOAT")


def with_pandas(reader: str, engines: tuple[str, ...], path: Path) -> dict[str, Call]:
    import pandas

    def read(engine: str) -> list:
        table = getattr(pandas, reader)(path, engine=engine)
        return [table[name].to_numpy() for name in NAMES]

    return {engine: partial(read, engine) for engine in engines}


def read_hdf5(path: Path) -> list:
    with h5py.File(path) as file:
        return [file[name][:] for name in NAMES]


def read_mat(path: Path) -> list:
    variables = scipy.io.loadmat(path)
    return [variables[name][0] for name in NAMES]


def read_tdms(path: Path) -> list:
    return [channel[:] for channel in nptdms.TdmsFile.read(path)["run"].channels()]


def read_wav(path: Path) -> np.ndarray:
    return soundfile.read(path, dtype="float32")[0].T


# By suffix: the writer, the peer's name, and the function that gives the peer's call for a path.
FORMATS: dict[str, tuple[Callable[[Path, Channels], Any], str, Callable]] = {
    "csv": (write_csv, "pandas", partial(with_pandas, "read_csv", ("c", "pyarrow"))),
    "parquet": (
        lambda path, channels: pyarrow.parquet.write_table(pyarrow.table(channels), path),
        "pandas",
        partial(with_pandas, "read_parquet", ("pyarrow",)),
    ),
    "wav": (write_wav, "soundfile", partial(partial, read_wav)),
    "tdms": (write_tdms, "npTDMS", partial(partial, read_tdms)),
    "h5": (write_hdf5, "h5py", partial(partial, read_hdf5)),
    "mat": (scipy.io.savemat, "SciPy", partial(partial, read_mat)),
}


def read(path: Path) -> list:
    return list(jb.read(path).channels.values())


def workloads(quick: bool) -> Iterator[Workload]:
    for samples in (200_000,) if quick else (12_000, 1_000_000):
        noise = 0.1 * np.random.default_rng(0).standard_normal((len(NAMES), samples), np.float32)
        with TemporaryDirectory() as folder:
            for suffix, (write, name, prepare) in FORMATS.items():
                path = Path(folder, f"signals.{suffix}")
                write(path, dict(zip(NAMES, noise, strict=True)))
                peer = Peer(name, partial(prepare, path), GOAL, 1e-6)
                yield Workload(f"{suffix.upper()}, {len(NAMES)} x {samples}", partial(read, path), [peer])
