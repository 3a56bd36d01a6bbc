"""`jb.run_experiment`: one method on one dataset, with its scores, report and model left in a folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from jaxbearing.data.recording import Recording, as_recordings
from jaxbearing.errors import require
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.results import Summary, summarise
from jaxbearing.methods.base import Method
from jaxbearing.report import run_page, run_tables
from jaxbearing.runs import migration
from jaxbearing.runs.holdout import HoldoutRun, holdout_runs
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.logs import Log
from jaxbearing.runs.publishing import Outputs, Results, resuming_0_3_0, run_job
from jaxbearing.runs.runner import run_all
from jaxbearing.runs.setup import Setup
from jaxbearing.training.preparation import check_channels, with_epochs


def run_experiment(method: Method, recordings: Iterable[Recording], setup: Setup) -> Results[Summary]:
    """Train and score the method for each seed, and save `metrics.json`, `report.html` and `model/`.

    The same call goes on with a run that was stopped, and returns the stored scores of one that has finished
    in `setup.out`. The model and the report's figures are those of the first run.
    """
    method, recordings = with_epochs(method, None), as_recordings(recordings)
    require(isinstance(setup, Setup), "setup", setup, "a jb.Setup")
    setup = resuming_0_3_0(method.name, setup, lambda stopped: _plan(method, recordings, stopped)[1])
    (first, *others), job = _plan(method, recordings, setup)

    def work(folder: Path, logs: Sequence[Log]) -> Outputs[Summary]:
        runs = [replace(first, is_shown=True), *others]
        earlier = migration.holdout_records(folder)
        records, (shown,) = run_all(runs, folder, setup.progress, earlier, logs, setup.workers)
        summary = replace(summarise(records), dataset=setup.dataset_name, command=setup.command)
        return Outputs(summary, shown.model, lambda: run_page.render(summary, gather_evidence(shown)))

    summary, folder = run_job(method.name, job, setup, work, Summary)
    return Results(summary, folder, run_tables.section(summary))


def _plan(method: Method, recordings: list[Recording], setup: Setup) -> tuple[list[HoldoutRun], Identity]:
    method = setup.applied_to(method)
    require(method.target == "class", "the method's target", method.target, "'class', which the report draws")
    if setup.channel:
        check_channels(method, setup.channel)
    runs = holdout_runs(
        {method.name: method},
        recordings,
        protocol=setup.protocol,
        seed=setup.seed,
        repeats=setup.repeats,
        devices=setup.devices,
        channels=setup.channel or None,
        folder=setup.out,
    )
    settings = {"dataset": setup.dataset_name, "protocol": runs[0].sets.protocol, "repeats": setup.repeats}
    return runs, runs[0].training.identity.including(settings)
