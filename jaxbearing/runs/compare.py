"""`jb.compare`: several methods in one table."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol
from jaxbearing.errors import require
from jaxbearing.evaluation.results import PaperSetup, Studies, StudyScores, Summary, plain
from jaxbearing.evaluation.stress import Noise, SensorFailure, Stress
from jaxbearing.methods.base import Method
from jaxbearing.report import study_page, study_tables
from jaxbearing.runs.folder import workspace
from jaxbearing.runs.holdout import holdout_runs, run_label, summaries
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.publishing import Outputs, publish_in_new_folder
from jaxbearing.runs.runner import run_all
from jaxbearing.runs.schedule import check_workers
from jaxbearing.training.loop import Progress, no_progress
from jaxbearing.training.preparation import as_channels, check_callback, check_folder, with_epochs


@dataclass(frozen=True)
class Comparison:
    """Each method's scores by the name of its row. Print it for the table."""

    summaries: dict[str, Summary]
    title: str = ""
    paper: PaperSetup | None = None

    @cached_property
    def rows(self) -> dict[str, dict[str, Any]]:
        """The summaries as dictionaries, in the layout of `metrics.json`."""
        return plain(self.summaries)

    def __str__(self) -> str:
        return study_tables.comparison(self.title, self.summaries, self.paper).text()

    def to_csv(self) -> str:
        return study_tables.numbers(self.summaries).csv()

    def to_latex(self) -> str:
        """Every table in booktabs' style. The last rows of each state the protocol, seeds and epochs."""
        return "\n".join(study_tables.latex_files("", self.summaries, self.paper).values())

    def save(self, folder: str | PathLike[str]) -> None:
        """Write all that a study's command does into a new or empty folder."""
        first = next(iter(self.summaries.values()))
        study = StudyScores(self.title or "Comparison", "classes", self.summaries, self.paper)
        metrics = Studies.of("simulated" if first.simulated else "recordings", {"comparison": study})
        histories = {
            run_label(row, run.seed, run.trained_on or None): run.history
            for row, summary in self.summaries.items()
            for run in summary.runs
        }
        outputs = Outputs(metrics, None, lambda: study_page.render(metrics, "comparison"))
        publish_in_new_folder(outputs, Path(folder), histories)


def finished_runs(folder: str | PathLike) -> AbstractContextManager[Path]:
    """Lock a folder that may hold the runs of any methods and data."""
    return workspace(folder, Identity.of({"holds": "finished runs"}, []))


def compare(
    methods: Iterable[Method] | Mapping[str, Method],
    recordings: Iterable[Recording],
    *,
    protocol: Protocol | None = None,
    repeats: int = 1,
    seed: int = 0,
    epochs: int | None = None,
    stresses: Iterable[Stress] = (),
    devices: int | None = None,
    workers: int | None = None,
    channels: Sequence[str] | None = None,
    folder: str | PathLike | None = None,
    progress: Progress | None = None,
    views: bool = False,
) -> Comparison:
    """Train and score each method on the same splits, in the shares of the first one's recipe.

    Args:
        methods: With the names of their rows, or else each under its own name.
        protocol: By default the strictest that the data allows. `condition` trains on each one in turn.
        repeats: Seeds, counting up from `seed`.
        stresses: `jb.Noise` and `jb.SensorFailure` values. The test set is scored again under each.
        devices: How many each run trains on. By default, several runs get one GPU each.
        workers: The most runs to do at once. By default, built-in methods use every core or GPU, and methods
            of your own go one at a time.
        channels: Each method reads the first ones, as many as it can.
        folder: Keeps each finished run. One of the same data, settings and code is not made again.
        views: Give each row a `view` of its first run, with the confusion matrix and a t-SNE map.
    """
    named = dict(methods) if isinstance(methods, Mapping) else _named(methods)
    require(bool(named), "methods", methods, "one or more Method values")
    check_folder("folder", folder)
    check_callback("progress", progress)
    check_workers(workers)
    stresses = list(stresses) if isinstance(stresses, Iterable) else stresses
    known = isinstance(stresses, list) and all(isinstance(each, Noise | SensorFailure) for each in stresses)
    require(known, "stresses", stresses, "jb.Noise or jb.SensorFailure values")
    runs = holdout_runs(
        {name: with_epochs(method, epochs) for name, method in named.items()},
        recordings,
        protocol=protocol,
        seed=seed,
        repeats=repeats,
        devices=devices,
        channels=None if channels is None else as_channels(channels),
        folder=folder,
        stresses=stresses,
        views=views,
    )
    with nullcontext() if folder is None else finished_runs(folder) as kept:
        records, _ = run_all(runs, kept, progress or no_progress, workers=workers)
    return Comparison(summaries(runs, records))


def _named(methods: Iterable[Method]) -> dict[str, Method]:
    require(isinstance(methods, Iterable), "methods", methods, "a list or dict of Method values")
    named: dict[str, Method] = {}
    for method in methods:
        name = with_epochs(method, None).name
        name = type(method).__name__ if name == Method.name else name
        named[f"{name} ({len(named) + 1})" if name in named else name] = method
    return named
