"""What an experiment is run on, how, and where its results go."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from jaxbearing.data.datasets import load_dataset
from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol
from jaxbearing.errors import DataError
from jaxbearing.methods.base import Method
from jaxbearing.methods.recipe import UNSET, Recipe
from jaxbearing.runs.folder import as_begun, refuse_other_work
from jaxbearing.runs.logs import Log, logs_in, require_tensorboard
from jaxbearing.runs.schedule import check_workers
from jaxbearing.training.loop import Progress, no_progress
from jaxbearing.training.parallel import choose_devices, connect, is_first_process
from jaxbearing.training.preparation import seeds_from, with_epochs

# The papers' classes at every load or speed.
ACROSS_CONDITIONS = {"cwru": "all_loads", "sq": "all", "paderborn": "all_conditions"}
CWRU_LOADS = ("1 hp", "2 hp", "3 hp")  # as in the field's benchmark; settings are chosen on 0 hp


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The options of `python -m experiments.mffd`, under the same names and with the same defaults.

    Making one refuses a wrong seed, device count or folder at once, before any download.

    Attributes:
        dataset: A name for `jb.load_dataset`, which also takes `source`, `config` and `sample_rate`.
        conditions: Keep only the recordings at these loads or speeds.
        channel: The channels to read, in order.
        epochs: In place of each method's own, as `precision` is.
        workers: The most runs to do at once, as for `jb.compare`.
        out: The folder for the results. By default it is one under `runs/`.
        command: The command line, for the results to state.
        progress: Called with the work done, the work in all, and a status.
        tensorboard: Also write each epoch's numbers to `tensorboard/` in the folder.
    """

    dataset: str | None = None
    source: str | PathLike[str] | None = None
    config: str | None = None
    sample_rate: float | None = None
    conditions: Sequence[str] = ()
    channel: Sequence[str] = ()
    protocol: Protocol | None = None
    epochs: int | None = None
    precision: Literal["float32", "bfloat16"] | None = None
    seed: int = 0
    repeats: int = 1
    devices: int | None = None
    workers: int | None = None
    out: str | PathLike[str] | None = None
    command: str | None = None
    progress: Progress = no_progress
    tensorboard: bool = False

    def __post_init__(self) -> None:
        seeds_from(self.seed, self.repeats)
        check_workers(self.workers)
        if self.tensorboard:
            require_tensorboard()
        connect(choose_devices(self.devices))
        if self.out and is_first_process():
            refuse_other_work(Path(self.out))

    @property
    def dataset_name(self) -> str:
        return self.dataset or ("files" if self.source else "simulated")

    def logs_in(self, folder: Path) -> list[Log]:
        return logs_in(folder, tensorboard=self.tensorboard) if is_first_process() else []

    def applied_to(self, method: Method) -> Method:
        """The method with these epochs and this precision in place of its recipe's."""
        method = as_begun(with_epochs(method, self.epochs), self.out)
        return replace(method, recipe=Recipe(precision=self.precision or UNSET))

    def load_recordings(self) -> list[Recording]:
        """Under the `condition` protocol, a public dataset gives its classes at every load or speed."""
        dataset, conditions = self.dataset_name, self.conditions
        load = partial(
            load_dataset, dataset, source=self.source, sample_rate=self.sample_rate, prefer=self.channel
        )
        if self.config or not (conditions or self.protocol == "condition"):
            return _only(conditions, load(config=self.config))
        if dataset != "cwru":
            return _only(conditions, load(config=ACROSS_CONDITIONS.get(dataset)))
        try:
            recordings = load(config=ACROSS_CONDITIONS[dataset])
        except DataError as error:
            if self.source is None:
                raise
            recordings = load(config="faults_all_loads")
            logging.getLogger("jaxbearing").warning("using the nine fault classes alone, as %s", error)
        return _only(conditions or CWRU_LOADS, recordings)


def _only(conditions: Sequence[str], recordings: list[Recording]) -> list[Recording]:
    known = list(dict.fromkeys(recording.condition for recording in recordings if recording.condition))
    if unknown := [name for name in conditions if name not in known]:
        raise DataError(f"--conditions must be among {known}, got {unknown}")
    return [recording for recording in recordings if not conditions or recording.condition in conditions]
