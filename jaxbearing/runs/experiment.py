"""`jb.run_experiment`: one method on one dataset, with its scores, report and model left in a folder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from jaxbearing.data.recording import Recording
from jaxbearing.errors import require
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.results import Summary, summarise
from jaxbearing.methods.base import Method
from jaxbearing.report import run_page, run_tables
from jaxbearing.runs import migration
from jaxbearing.runs.holdout import holdout_runs
from jaxbearing.runs.publishing import Outputs, Results, run_job
from jaxbearing.runs.runner import run_all
from jaxbearing.runs.setup import Setup
from jaxbearing.training.preparation import check_channels


def run_experiment(method: Method, recordings: Iterable[Recording], setup: Setup) -> Results[Summary]:
    """Train and score the method for each seed, and save `metrics.json`, `report.html` and `model/`.

    The same call goes on with a run that was stopped, and returns the stored scores of one that has finished
    in `setup.out`. The model and the report's figures are those of the first run.
    """
    method = setup.applied_to(method)
    require(method.target == "class", "the method's target", method.target, "'class', which the report draws")
    if setup.channel:
        check_channels(method, setup.channel)
    first, *others = holdout_runs(
        {method.name: method},
        list(recordings),
        protocol=setup.protocol,
        seed=setup.seed,
        repeats=setup.repeats,
        devices=setup.devices,
        channels=setup.channel or None,
    )

    def work(folder: Path) -> Outputs[Summary]:
        runs = [replace(first, is_shown=True), *others]
        records, (shown,) = run_all(runs, folder, setup.progress, migration.holdout_records(folder))
        summary = replace(summarise(records), dataset=setup.dataset_name)
        return Outputs(summary, shown.model, lambda: run_page.render(summary, gather_evidence(shown)))

    settings = {"dataset": setup.dataset_name, "protocol": first.sets.protocol, "repeats": setup.repeats}
    summary, folder = run_job(method.name, first.training.identity.including(settings), setup, work, Summary)
    return Results(summary, folder, run_tables.section(summary))
