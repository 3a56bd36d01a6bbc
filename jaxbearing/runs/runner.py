"""The one runner: a list of runs, each with one identity, each done once, in one folder.

The folder holds `NAME.json` for each finished run, and a sub-folder of checkpoints for an unfinished one.
"""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from jaxbearing.evaluation.results import to_json
from jaxbearing.files import write_whole
from jaxbearing.runs.folder import folders_of
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.logs import Log
from jaxbearing.runs.training import FeatureCache, Training
from jaxbearing.training.loop import OnEpoch, Progress
from jaxbearing.training.parallel import from_first_process, is_first_process
from jaxbearing.training.review import Epoch

STEPS_SHOWN = 1000  # of each run, in the progress of the whole

Record = TypeVar("Record")
Product = TypeVar("Product")


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(ABC, Generic[Record, Product]):
    """A training and the scoring of its model.

    Attributes:
        label: What the progress calls it.
        is_shown: Whether its product, such as the model, is needed as well as its record. Such a run keeps
            its last checkpoint, from which the product is made again after a stop.
    """

    record_type: ClassVar[type]

    label: str
    training: Training
    is_shown: bool = False

    @abstractmethod
    def scoring(self) -> dict[str, Any]:
        """All that decides the record besides the training."""

    @abstractmethod
    def execute(
        self, checkpoints: Path | None, progress: Progress, cache: FeatureCache, on_epoch: OnEpoch | None
    ) -> tuple[Record, Product]:
        """Train and score."""

    @cached_property
    def identity(self) -> Identity:
        return self.training.identity.including(self.scoring())


@dataclass(frozen=True)
class _Finished:
    identity: Identity
    record: Any


def run_all(
    runs: Sequence[Run[Record, Product]],
    folder: Path | None,
    progress: Progress,
    earlier: Callable[[Any], Record | None] = lambda run: None,
    logs: Sequence[Log] = (),
) -> tuple[list[Record], list[Product]]:
    """Do the runs that have not finished in `folder`, whose lock the caller holds.

    Args:
        earlier: Finds a run's record in the layout of an earlier release.
        logs: Each gets every epoch's numbers, with its run's label.

    Returns:
        Every run's record, and the product of each run that `is_shown`.
    """
    cache, records, products = FeatureCache(), [], []

    def report(index: int, done: int, total: int, status: str) -> None:
        shown = index * STEPS_SHOWN + (STEPS_SHOWN - 1) * done // total
        progress(shown, len(runs) * STEPS_SHOWN, f"{runs[index].label}: {status}")

    def log(label: str, epoch: Epoch) -> None:
        for each in logs:
            each(epoch, label)

    for index, run in enumerate(runs):
        record = _stored(run, folder, earlier) if folder else None
        checkpoints = folder and _checkpoints_of(run, folder)
        if record is None or run.is_shown:
            fresh, product = run.execute(checkpoints, partial(report, index), cache, partial(log, run.label))
            products += [product] if run.is_shown else []
            if record is None:
                record = fresh
                _store(run, record, folder)
        if checkpoints and is_first_process() and not run.is_shown:
            shutil.rmtree(checkpoints, ignore_errors=True)
        records.append(record)
        progress((index + 1) * STEPS_SHOWN, len(runs) * STEPS_SHOWN, f"{run.label}: done")
    return records, products


def _name(identity: Identity) -> tuple[str, str]:
    """A digest of the settings and the data, and one of the code. The first holds across releases."""
    parts = [identity.settings, identity.data_sha256], [identity.release, identity.code]
    settings, code = (hashlib.sha256(to_json(part).encode()).hexdigest() for part in parts)
    return settings[:16], code[:8]


def _checkpoints_of(run: Run, folder: Path) -> Path:
    return next(folders_of(run.training.identity, folder), folder / "-".join(_name(run.identity)))


def _store(run: Run, record: Any, folder: Path | None) -> None:
    if folder and is_first_process():
        folder.mkdir(exist_ok=True)
        write_whole(
            folder / f"{'-'.join(_name(run.identity))}.json", to_json(_Finished(run.identity, record))
        )


def _stored(run: Run[Record, Any], folder: Path, earlier: Callable[[Any], Record | None]) -> Record | None:
    """The first process looks, and tells the others."""
    record = _find(run, folder, earlier) if is_first_process() else None
    shared = json.loads(from_first_process(to_json(record).encode()))
    return shared and msgspec.convert(shared, run.record_type)


def _find(run: Run[Record, Any], folder: Path, earlier: Callable[[Any], Record | None]) -> Record | None:
    paths = sorted(folder.glob(f"{_name(run.identity)[0]}-*.json"))
    for path in paths:
        try:
            finished = msgspec.convert(json.loads(path.read_bytes()), _Finished)
            if not run.identity.difference_from(finished.identity):
                return msgspec.convert(finished.record, run.record_type)
        except ValueError:
            continue  # It was damaged after it was written, and so the run is made again.
    # An earlier release's record is stored with today's code, so that a later edit makes it stale too.
    record = None if paths else earlier(run)
    if record is not None:
        _store(run, record, folder)
    return record
