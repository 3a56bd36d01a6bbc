"""Run an experiment's studies, and leave their tables and report in a folder."""

import hashlib
import json
import logging
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxbearing.cli.errors import printable
from jaxbearing.cli.experiment import check_early, with_options
from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.cli.selection import dataset_of, recordings_for
from jaxbearing.cli.terminal import print_tables, progress_bar
from jaxbearing.comparison import Comparison, compare
from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import in_every_condition
from jaxbearing.data.windows import common_channels
from jaxbearing.errors import DataError
from jaxbearing.evaluation.stress import Noise, SensorFailure, Stress
from jaxbearing.evaluation.study import Study
from jaxbearing.evaluation.summary import HEADLINE
from jaxbearing.method import Method, require
from jaxbearing.report import study_page, study_tables, tables
from jaxbearing.training.workspace import refuse_other_work, workspace, write_whole

NOISES = (*map(Noise, (10, 6, 2, 0, -2, -4)), Noise(0, "pink"))


def run_studies(method: Method, studies: Mapping[str, Study], options: ExperimentOptions) -> None:
    """Studies with the same options may share a folder. They then share their runs, and one report."""
    require(
        options.study in [*studies, "all"], "--study", options.study, f"all or one of {', '.join(studies)}"
    )
    chosen = {name: study for name, study in studies.items() if options.study in (name, "all")}
    check_early(options)
    common = replace(options, study=None, repeats=1, out=None)
    digest = hashlib.sha256(repr(common).encode()).hexdigest()[:8]
    out = options.out or Path("runs", f"{method.name.lower()}-{dataset_of(options)}-studies-{digest}")
    refuse_other_work(out)

    recordings, jobs = recordings_for(options), []
    for name, study in chosen.items():
        own = replace(options, protocol=study.protocol or options.protocol)
        try:
            data = recordings if own == options else recordings_for(own)
            if study.shows == "sensors" and len(channels := _channels(method, data, own)) < 2:
                raise DataError(f"failing one sensor needs two channels, and there is only {channels[0]!r}")
            jobs.append((name, study, own, in_every_condition(data) if own.protocol == "condition" else data))
        except DataError as error:
            if options.study != "all" or (own == options and study.shows != "sensors"):
                raise
            logging.getLogger("jaxbearing").warning("the study %s is left out: %s", name, error)

    with workspace(out, vars(replace(common, source=None)) | {"studies of": method}, recordings) as folder:
        for name, study, own, data in jobs:
            _publish(name, study, _compare(name, study, method, data, own, folder), own, folder)
    print(
        f"Wrote metrics.json, report.html and each study's .csv and .tex in {printable(str(out))}",
        file=sys.stderr,
    )


def _channels(method: Method, recordings: list[Recording], options: ExperimentOptions) -> tuple[str, ...]:
    return options.channel or common_channels(recordings, method.channel_count)


def _compare(
    name: str,
    study: Study,
    method: Method,
    recordings: list[Recording],
    options: ExperimentOptions,
    folder: Path,
) -> Comparison:
    # The same in every study, so that a method's runs serve them all.
    channels = _channels(method, recordings, options)
    failures = [SensorFailure(channel, kind) for channel in channels for kind in ("dead", "swamped")]
    stresses: list[Stress] = [*NOISES, *(failures if len(channels) > 1 else ())]
    with progress_bar(f"study {name}") as progress:
        return compare(
            {row: with_options(each, options) for row, each in study.methods.items()},
            recordings,
            protocol=options.protocol,
            repeats=options.repeats,
            seed=options.seed,
            stresses=() if options.protocol == "condition" and not study.shows else stresses,
            devices=options.devices,
            channels=options.channel or None,
            folder=folder / "finished-runs",
            progress=progress,
            views=True,
        )


def _publish(name: str, study: Study, found: Comparison, options: ExperimentOptions, folder: Path) -> None:
    dataset, first = dataset_of(options), next(iter(found.rows.values()))
    as_published = options.config in (None, "paper") and not (options.conditions or options.channel)
    if as_published and first["protocol"] != "condition" and not first["simulated"]:
        for row, scores in found.rows.items():
            if percent := study.published.get(row, {}).get(dataset):
                scores["published"] = percent / 100
    if study.shows != "sensors":
        for scores in found.rows.values():
            scores["stressed"] = {n.name: scores["stressed"][n.name] for n in NOISES if scores["stressed"]}

    earlier = json.loads(path.read_bytes())["studies"] if (path := folder / "metrics.json").exists() else {}
    studies: dict[str, Any] = earlier | {
        name: {"title": study.title, "shows": study.shows, "rows": found.rows}
    }
    lead = next(iter(next(iter(studies.values()))["rows"].values()))
    headline = {key: lead[key] for key in ("method", "simulated", "protocol", *HEADLINE)}
    metrics = {"dataset": dataset, **headline, "studies": studies}

    title = f"{study.title}, on {tables.data_name(metrics)}"
    print_tables(title, study_tables.comparison_tables(found.rows), study_tables.comparison_notes(found.rows))
    write_whole(folder / f"{name}.csv", found.to_csv())
    write_whole(folder / f"{name}.tex", found.to_latex())
    write_whole(path, json.dumps(metrics))
    write_whole(folder / "report.html", study_page.render(metrics))
