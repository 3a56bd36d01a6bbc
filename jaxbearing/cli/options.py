"""The command line that the experiments share. Parsing it imports no JAX, so `--help` is quick."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from jaxbearing.cli.errors import option_errors, user_errors
from jaxbearing.errors import ArgumentError

if TYPE_CHECKING:
    from jaxbearing.evaluation.study import Study
    from jaxbearing.method import Method


@dataclass(frozen=True)
class Cluster:
    """To train on several machines, run the same command on each. Under srun, none of these is needed."""

    coordinator: str | None = None
    """HOST:PORT, at which process 0 listens."""
    processes: int | None = None
    """How many there are. 1 keeps the tasks of an srun apart."""
    process_id: int | None = None
    """This one's number, from 0. Process 0 writes the results."""


ClusterOptions = Annotated[Cluster, tyro.conf.arg(name="")]


@dataclass(frozen=True)
class ExperimentOptions:
    dataset: Literal["simulated", "cwru", "sq", "paderborn", "ottawa", "files"] | None = None
    """By default simulated, or your own files where --source is given."""
    source: Path | None = None
    """A folder with the dataset's files, in place of a download; or your class folders or CSV manifest."""
    config: str | None = None
    """Which of a public dataset's recordings. By default the paper's selection."""
    sample_rate: float | None = None
    """In Hz, for files of your own that do not state theirs."""
    channel: tuple[str, ...] = ()
    """The channels to read, in order. By default the first ones."""
    preset: Literal["default", "paper"] = "default"
    """The paper preset follows the paper's sizes and recipe."""
    protocol: Literal["bearing", "condition", "recording", "time", "paper"] | None = None
    """What the test side is. By default the strictest that the data allows."""
    conditions: tuple[str, ...] = ()
    """Keep only these loads or speeds. Under --protocol condition on CWRU, by default 1 to 3 hp."""
    study: str | None = None
    """Compare several methods on the same splits, in place of training one. See the list above."""
    epochs: int | None = None
    """By default the preset's."""
    precision: Literal["float32", "bfloat16"] | None = None
    """Of the network's products in training. By default float32; bfloat16 needs hardware that has it."""
    seed: int = 0
    """Draws the split, the weights and the order of the windows."""
    repeats: int = 1
    """Runs, with seeds counting up from --seed."""
    devices: int | None = None
    """How many to train on. By default every GPU; a CPU can be split into as many as it has cores."""
    out: Path | None = None
    """A new or empty folder for the results, or a stopped run's to go on with. By default one under runs/."""
    cluster: ClusterOptions = field(default_factory=Cluster)


def experiment_main(
    method_for: Callable[[str], "Method"],
    description: str | None,
    arguments: Sequence[str] | None = None,
    studies_of: Callable[[Any], Mapping[str, "Study"]] = lambda method: {},
) -> None:
    """Parse the command line, and run the method that `method_for` gives for the preset, or a study of it."""
    with user_errors():
        with option_errors():
            options = tyro.cli(ExperimentOptions, description=description, args=arguments)
        method = method_for(options.preset)
        if options.study is None:
            from jaxbearing.cli.experiment import run

            run(method, options)
        elif options.cluster not in (Cluster(), Cluster(processes=1)):
            raise ArgumentError("a --study runs on one machine: leave out --coordinator and its options")
        else:
            from jaxbearing.cli.study import run_studies

            run_studies(method, studies_of(method), options)
