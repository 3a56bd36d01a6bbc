"""The options that several commands share. Parsing them imports no JAX, so `--help` is quick."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from jaxbearing.cli.parsing import option, positional
from jaxbearing.errors import ArgumentError, require

DATASETS = ("simulated", "cwru", "sq", "paderborn", "ottawa", "files")
FORMATS = "CSV or other text, LVM, Excel, Parquet, MAT, HDF5, NPY, NPZ, WAV, FLAC, TDMS or UFF 58."
PROTOCOLS = ("bearing", "condition", "recording", "time")


def files_argument() -> Any:
    return positional(FORMATS, "FILE", nargs="*", type=Path)


def model_argument() -> Any:
    return positional("The --out folder of `jaxbearing train`, or the model/ in it.", "MODEL", type=Path)


def sample_rate_option() -> Any:
    return option("The sample rate, for files that do not state theirs.", type=float, metavar="HZ")


def set_option() -> Any:
    explanation = (
        "Change a setting of the method or its recipe, as in --set learning_rate=1e-3. Repeat it for several."
    )
    return option(explanation, (), action="append", metavar="NAME=VALUE")


def workers_option() -> Any:
    explanation = "The most runs to do at once. By default, as many as cores or GPUs and memory allow."
    return option(explanation, type=int, metavar="N")


def channel_option(explanation: str) -> Any:
    return option(explanation, (), action="append", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of every command that trains."""

    epochs: int | None = option("By default the method's own.", type=int, metavar="N")
    seed: int = option(
        "Draws the split, the weights and the order of the windows. By default 0.", 0, type=int
    )
    devices: int | None = option(
        "How many to train on. By default every GPU, or one for each of several runs. "
        "A CPU can be split into as many as it has cores.",
        type=int,
        metavar="N",
    )
    out: Path | None = option(
        "A new or empty folder for the results, or a stopped run's to resume. By default one under runs/.",
        type=Path,
        metavar="FOLDER",
    )

    tensorboard: bool = option(
        "Also write each epoch's numbers for TensorBoard. It needs the tensorboard extra.",
        False,
        action="store_true",
    )

    def setup(self) -> dict[str, Any]:
        """The options that `jb.Setup` takes."""
        from jaxbearing.runs.setup import Setup

        return {each.name: getattr(self, each.name) for each in fields(Setup) if hasattr(self, each.name)}


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(RunOptions):
    """The options of the commands that can train on several machines."""

    precision: str | None = option(
        "Of the network's products in training. By default float32; bfloat16 needs hardware that has it.",
        choices=("float32", "bfloat16"),
    )
    coordinator: str | None = option(
        "To train on several machines, run the same command on each. Process 0 listens at this address. "
        "Under srun, this option and the next two are not needed.",
        metavar="HOST:PORT",
    )
    processes: int | None = option(
        "How many there are. 1 keeps the tasks of an srun apart.", type=int, metavar="N"
    )
    process_id: int | None = option(
        "This one's number, from 0. Process 0 writes the results.", type=int, metavar="N"
    )


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions(ClusterOptions):
    dataset: str | None = option(
        "By default simulated, or your own files where --source is given.", choices=DATASETS
    )
    source: Path | None = option(
        "A folder with the dataset's files, in place of a download; or your class folders or CSV manifest.",
        type=Path,
        metavar="PATH",
    )
    config: str | None = option("Which of a public dataset's recordings. By default the paper's selection.")
    sample_rate: float | None = sample_rate_option()
    channel: Sequence[str] = option(
        "The channels to read, in order. By default the first ones.", (), nargs="*", metavar="NAME"
    )
    preset: str = option(
        "The paper preset follows the paper's sizes and recipe.", "default", choices=("default", "paper")
    )
    protocol: str | None = option(
        "What the test set is. By default the strictest that the data allows.", choices=(*PROTOCOLS, "paper")
    )
    conditions: Sequence[str] = option(
        "Keep only these loads or speeds. Under --protocol condition on CWRU, by default 1 to 3 hp.",
        (),
        nargs="*",
        metavar="NAME",
    )
    study: str | None = option(
        "Compare several methods on the same splits, in place of training one. See above."
    )
    set: Sequence[str] = set_option()
    sweep: Sequence[str] = option(
        "Compare these values of a setting in a study. Repeat it for every combination of several.",
        (),
        action="append",
        metavar="NAME=VALUE,VALUE",
    )
    repeats: int = option("Runs, with seeds counting up from --seed. By default 1.", 1, type=int, metavar="N")
    workers: int | None = workers_option()

    def __post_init__(self) -> None:
        require(self.repeats >= 1, "--repeats", self.repeats, "1 or more")
        is_alone = self.coordinator is None and self.process_id is None and self.processes in (None, 1)
        if self.study is not None and self.sweep:
            raise ArgumentError("a --sweep is a study of its own: leave out --study")
        if self.is_study and not is_alone:
            raise ArgumentError("a --study runs on one machine: leave out --coordinator and its options")

    @property
    def is_study(self) -> bool:
        return self.study is not None or bool(self.sweep)


@dataclass(frozen=True, kw_only=True)
class UnseenOptions(RunOptions):
    dataset: str = option(
        "Whose bearings to hold out. By default simulated.",
        "simulated",
        choices=("simulated", "cwru", "paderborn", "ottawa"),
    )
    source: Path | None = option(
        "A folder with the dataset's files, in place of a download.", type=Path, metavar="FOLDER"
    )
    repeats: int = option(
        "Splits, 100 by default. On CWRU each draw of test bearings gives two.", 100, type=int, metavar="N"
    )
    deep: int = option(
        "Also score WDCNN, MFFD and MTSF-FM, on this many of the splits. Each takes minutes on a CPU.",
        0,
        type=int,
        metavar="N",
    )
    workers: int | None = workers_option()

    def __post_init__(self) -> None:
        require(self.repeats >= 1, "--repeats", self.repeats, "1 or more")
        require(0 <= self.deep <= self.repeats, "--deep", self.deep, f"from 0 to {self.repeats}")
