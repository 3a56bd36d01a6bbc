"""The folder of a job that ends in `metrics.json`, `report.html` and `model/`, from start to finish."""

import json
import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import msgspec

from jaxbearing.errors import DataError
from jaxbearing.evaluation.results import to_json
from jaxbearing.files import require_free, write_whole
from jaxbearing.inference.model import Model
from jaxbearing.report.page import REPORT, Page
from jaxbearing.report.table import Section
from jaxbearing.runs.folder import folders_of, has_work, is_from_0_3_0, workspace
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.logs import HISTORY, CSVLog, Log
from jaxbearing.runs.setup import Setup
from jaxbearing.training.parallel import from_first_process, is_first_process
from jaxbearing.training.review import Epoch

RUNS, CHECKPOINTS, METRICS, MODEL = "runs", "checkpoints", "metrics.json", "model"

Summary = TypeVar("Summary")
logger = logging.getLogger("jaxbearing")


@dataclass(frozen=True)
class Results(Generic[Summary]):
    """What an experiment found, and the folder that holds it. Print it for the scores and their caveats."""

    summary: Summary
    folder: Path
    section: Section

    def __str__(self) -> str:
        return self.section.text()


@dataclass(frozen=True)
class Outputs(Generic[Summary]):
    """`page` draws the report. A `model` that cannot be saved, such as a scikit-learn one, is left out."""

    summary: Summary
    model: Any
    page: Callable[[], Page]


def run_job(
    name: str,
    job: Identity,
    setup: Setup,
    work: Callable[[Path, list[Log]], Outputs[Summary]],
    kind: type[Summary],
) -> tuple[Summary, Path]:
    """Do the job unless its folder holds the finished results, and return its summary and that folder.

    `work` gets the folder for the runner, which goes once the results are safe, and the logs of the epochs.
    """
    out = Path(setup.out) if setup.out else _default_folder(f"{name.lower()}-{setup.dataset_name}", job)
    with workspace(out, job) as folder:
        finished = is_first_process() and _is_finished(folder)
        stored = from_first_process((folder / METRICS).read_bytes() if finished else b"")
        if finished or stored:
            logger.info("This run has already finished in %s, and is left as it is", out)
            summary = read_metrics(stored, kind, out)
        else:
            if is_first_process() and has_work(folder):
                logger.info("Resuming the run in %s", out)
            outputs = work(folder / CHECKPOINTS, setup.logs_in(folder))
            summary = outputs.summary
            if is_first_process():
                _publish(outputs, folder)
                written = [name for name in (METRICS, REPORT, MODEL) if (folder / name).exists()]
                logger.info("Wrote %s in %s", ", ".join(written), out)
        if is_first_process():
            shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return summary, out


def resuming_0_3_0(name: str, setup: Setup, job_of: Callable[[Setup], Identity]) -> Setup:
    """The setup with the folder under `runs/` in which that release left this job, under its own defaults."""
    if setup.out or jax.process_count() > 1:
        return setup
    for folder in sorted(Path(RUNS).glob("*/")):
        is_namesake = folder.name.startswith(f"{name.lower()}-{setup.dataset_name}-")
        if is_namesake and is_from_0_3_0(folder) and not _is_finished(folder):
            stopped = replace(setup, out=folder)
            if not job_of(stopped).difference_from(Identity.on(folder)):
                return stopped
    return setup


def read_metrics(text: bytes, kind: type[Summary], folder: Path) -> Summary:
    try:
        return msgspec.convert(json.loads(text), kind)
    except ValueError as error:
        raise DataError(
            f"{folder / METRICS} is damaged ({error}): restore it, or name another folder"
        ) from error


def free_folder(stem: str) -> Path:
    """A name under `runs/` that nothing has yet."""
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(path for name in names if not (path := Path(RUNS, name)).exists())


def _default_folder(stem: str, job: Identity) -> Path:
    """That of the same job's unfinished run if there is one, or else a new one."""
    unfinished = (folder for folder in folders_of(job, Path(RUNS)) if not _is_finished(folder))
    return next(unfinished, None) or free_folder(f"{stem}-{datetime.now():%Y%m%d-%H%M%S}")


def _is_finished(folder: Path) -> bool:
    """The checkpoints go last. A user may have moved the report away since."""
    return (folder / REPORT).exists() or ((folder / MODEL).exists() and not (folder / CHECKPOINTS).exists())


def _publish(outputs: Outputs, folder: Path) -> None:
    """Each output appears whole, and the report last."""
    if isinstance(outputs.model, Model) and not (folder / MODEL).exists():
        staged = folder / CHECKPOINTS / MODEL  # where a save that is killed leaves its pieces
        shutil.rmtree(staged, ignore_errors=True)
        outputs.model.save(staged)
        staged.rename(folder / MODEL)
    write_whole(folder / METRICS, to_json(outputs.summary, indent=2))
    outputs.page().write(folder)


def publish_in_new_folder(outputs: Outputs, folder: Path, histories: Mapping[str, Sequence[Epoch]]) -> None:
    """Save results that were made in Python, as a job would have left them."""
    require_free(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        CSVLog(folder / HISTORY).extend(histories)
        _publish(outputs, folder.resolve())
    except OSError as error:
        raise DataError(f"{folder} cannot be written ({error.strerror}): name another folder") from error
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
