"""`jb.run_studies`: a paper's tables, each a comparison of methods, with one report for them all."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import in_every_condition
from jaxbearing.data.windows import common_channels
from jaxbearing.errors import ArgumentError, DataError, require
from jaxbearing.evaluation.results import PaperSetup, Studies, StudyScores, Summary, to_json
from jaxbearing.evaluation.stress import Noise, SensorFailure, Stress
from jaxbearing.files import write_whole
from jaxbearing.methods.base import Method, settings_of
from jaxbearing.methods.changes import swept
from jaxbearing.report import run_tables, study_page
from jaxbearing.report.page import REPORT
from jaxbearing.runs import migration
from jaxbearing.runs.compare import Comparison, finished_runs
from jaxbearing.runs.folder import as_begun, folders_of, is_from_0_3_0, workspace
from jaxbearing.runs.holdout import holdout_runs, summaries
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.publishing import METRICS, RUNS, free_folder, read_metrics
from jaxbearing.runs.runner import run_all
from jaxbearing.runs.setup import Setup

NOISES_OF_0_3_0 = (*map(Noise, (10, 6, 2, 0, -2, -4)), Noise(0, "pink"))
NOISES = (*NOISES_OF_0_3_0, Noise(0, "brown"), Noise(0, "hum"), Noise(0, "blue"), Noise(0, "impulsive"))
# Studies that agree in these, in their data and in the paper's method may share a folder.
SHARED = (
    "config",
    "sample_rate",
    "channel",
    "protocol",
    "conditions",
    "epochs",
    "precision",
    "seed",
    "devices",
)

logger = logging.getLogger("jaxbearing")


@dataclass(frozen=True)
class Study:
    """Methods by the names of their rows.

    Attributes:
        published: By row and dataset, the paper's accuracy in percent.
        protocol: In place of the command's.
        shows: The figures that it adds to the bars, radar and curves.
        paper: The paper's epochs and seeds, so that a table can say where its own differ.
    """

    title: str
    methods: Mapping[str, Method]
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    protocol: Literal["condition"] | None = None
    shows: Literal["classes", "noise", "sensors"] | None = None
    paper: PaperSetup | None = None


def run_studies(
    method: Method,
    studies: Mapping[str, Study],
    name: str,
    setup: Setup,
    on_study: Callable[[Comparison], object] = lambda comparison: None,
) -> dict[str, Comparison]:
    """Run one of the studies, or `all` that the data allows, and save their tables and report.

    Studies in one folder share their runs, so a method that appears in several is trained once.

    Args:
        method: The paper's own method, whose channels the studies read.
        name: A key of `studies`, or "all".
        on_study: Called with each study's table as soon as it is finished.
    """
    require(name in [*studies, "all"], "--study", name, f"all or one of {', '.join(studies)}")
    recordings, chosen = setup.load_recordings(), {}
    for key in studies if name == "all" else [name]:
        try:
            chosen[key] = _data_for(studies[key], method, recordings, setup)
        except DataError as error:
            if name != "all":
                raise
            logger.warning("the study %s is left out: %s", key, error)
    if not chosen:
        raise DataError("none of the studies can run on this data")

    job = Identity.of(
        {key: getattr(setup, key) for key in SHARED}
        | {"studies of": settings_of(as_begun(method, setup.out))},
        recordings,
    )
    stem = f"{method.name.lower()}-{setup.dataset_name}-studies"
    out, found = setup.out or next(folders_of(job, Path(RUNS)), None) or free_folder(stem), {}
    with workspace(out, job) as folder:
        for key, data in chosen.items():
            rows = _compare(studies[key], method, data, setup, folder)
            found[key] = _publish(key, studies[key], rows, setup, folder)
            on_study(found[key])
    logger.info("Wrote %s, %s and each study's tables and figures in %s", METRICS, REPORT, out)
    return found


def run_sweep(method: Method, sweep: Sequence[str], setup: Setup) -> Comparison:
    """Compare values of a method's settings in a study, as `--sweep` does.

    Args:
        sweep: Each is `NAME=VALUE,VALUE,...`. Several give every combination.
    """
    rows = swept(method, [sweep] if isinstance(sweep, str) else sweep)
    for name, given in (("epochs", setup.epochs), ("precision", setup.precision)):
        is_swept = len({getattr(each.recipe, name) for each in rows.values()}) > 1
        require(given is None or not is_swept, f"--{name}", given, "left out where it is swept")
    if len({each.recipe.shares for each in rows.values()}) > 1:
        raise ArgumentError("shares cannot be swept, since a study scores every row on the same test set")
    names = [part.partition("=")[0] for part in re.findall(r"\w+=", next(iter(rows)))]
    study = Study(f"{method.name} with other values of {' and '.join(names)}", rows)
    key = "-".join(["sweep", *names])
    return run_studies(method, {key: study}, key, setup)[key]


def _data_for(study: Study, method: Method, recordings: list[Recording], setup: Setup) -> list[Recording]:
    protocol = study.protocol or setup.protocol
    if protocol != setup.protocol:
        recordings = replace(setup, protocol=protocol).load_recordings()
    if study.shows == "sensors" and len(channels := _channels(method, recordings, setup)) < 2:
        raise DataError(f"failing one sensor needs two channels, and there is only {channels[0]!r}")
    return in_every_condition(recordings) if protocol == "condition" else recordings


def _channels(method: Method, recordings: list[Recording], setup: Setup) -> Sequence[str]:
    return setup.channel or common_channels(recordings, method.channel_count)


def _failures(channels: Sequence[str]) -> list[Stress]:
    return [SensorFailure(channel, kind) for channel in channels for kind in ("dead", "swamped")]


def _compare(
    study: Study, method: Method, recordings: list[Recording], setup: Setup, folder: Path
) -> dict[str, Summary]:
    protocol = study.protocol or setup.protocol
    is_stressed = protocol != "condition" or study.shows
    # The stresses are the same in every study, so that a method's runs serve them all.
    channels = _channels(method, recordings, setup)
    noises = NOISES_OF_0_3_0 if is_from_0_3_0(folder) else NOISES
    stresses = [*noises, *_failures(channels)] if len(channels) > 1 else noises
    runs = holdout_runs(
        {row: setup.applied_to(each) for row, each in study.methods.items()},
        recordings,
        protocol=protocol,
        seed=setup.seed,
        repeats=setup.repeats,
        devices=setup.devices,
        channels=setup.channel or None,
        folder=folder,
        stresses=stresses if is_stressed else (),
        views=True,
    )
    with finished_runs(folder / "finished-runs") as kept:
        earlier, logs = migration.holdout_records(kept), setup.logs_in(folder)
        records, _ = run_all(runs, kept, setup.progress, earlier, logs, setup.workers)
    rows = {row: replace(each, command=setup.command) for row, each in summaries(runs, records).items()}
    return rows if study.shows == "sensors" else {row: each.under(NOISES) for row, each in rows.items()}


def _publish(name: str, study: Study, rows: dict[str, Summary], setup: Setup, folder: Path) -> Comparison:
    dataset, first = setup.dataset_name, next(iter(rows.values()))
    is_papers_selection = setup.config in (None, "paper") and not (setup.conditions or setup.channel)
    if is_papers_selection and first.protocol != "condition" and not first.simulated:
        for row, summary in rows.items():
            if percent := study.published.get(row, {}).get(dataset):
                rows[row] = replace(summary, published=percent / 100)

    studies = _published_in(folder) | {name: StudyScores(study.title, study.shows, rows, study.paper)}
    metrics = Studies.of(dataset, studies)
    write_whole(folder / METRICS, to_json(metrics))
    study_page.render(metrics, name).write(folder)
    return Comparison(
        rows, f"{study.title}, on {run_tables.data_name(dataset, first.simulated)}", study.paper
    )


def _published_in(folder: Path) -> dict[str, StudyScores]:
    if not (folder / METRICS).exists():
        return {}
    studies = read_metrics((folder / METRICS).read_bytes(), Studies, folder).studies
    for study in studies.values():  # Up to 0.3.0, only the names of the stresses were stored.
        for row, each in study.rows.items():
            study.rows[row] = each.under([*NOISES, *_failures(each.channels)])
    return studies
