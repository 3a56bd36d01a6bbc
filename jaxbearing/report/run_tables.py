"""The words and tables that the terminal and the page both show of one method."""

from collections.abc import Mapping

from msgspec import UNSET

from jaxbearing.evaluation.results import Accuracy, MeanScores, RunScores, Summary
from jaxbearing.report.table import Section, Table

HELD_OUT = {
    "paper": "random windows",
    "time": "the end of each recording",
    "recording": "whole recordings",
    "condition": "the other loads or speeds, after training on each one in turn",
    "bearing": "whole physical bearings",
    "given": "recordings that were given apart from the training set",
}
MEASURES = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}


def section(summary: Summary) -> Section:
    """The scores, with each branch's; and under the condition protocol, each pair's accuracy."""
    branches = {f"{name} branch": scores for name, scores in summary.branches.items()}
    tables = [scores_table({**branches, summary.method: summary})]
    if pairs := summary.conditions:
        rows = [
            [trained, *(accuracy_cell(pairs[trained].get(tested)) for tested in pairs)] for trained in pairs
        ]
        tables.append(Table(["trained on", *(f"tested on {name}" for name in pairs)], rows))

    notes, windows = caveats(summary), summary.runs[0].windows
    if len(summary.runs) > 1:
        notes.append(f"The saved model is from {first_run(summary)}.")
    notes.append(
        f"{windows.train} training, {windows.validation} validation and {windows.test} test windows "
        f"of {', '.join(summary.channels)} at {summary.sample_rate:g} Hz."
    )
    if summary.parameters:
        notes.append(f"The network has {summary.parameters:,} trainable parameters.")
    notes += provenance(summary.version, summary.command)
    return Section(f"{summary.method} on {data_name(str(summary.dataset), summary.simulated)}", tables, notes)


def data_name(dataset: str, simulated: bool) -> str:
    if dataset == "simulated":
        return "simulated data"
    return f"{dataset} (simulated)" if simulated else dataset


def first_run(summary: Summary) -> str:
    run = summary.runs[0]
    return f"seed {run.seed}" + ("" if run.trained_on is UNSET else f", trained on {run.trained_on}")


def caveats(summary: Summary) -> list[str]:
    """What the scores do and do not show."""
    shared = summary.train_and_test_share
    lines = [
        f"Protocol {summary.protocol}: the test set is {HELD_OUT[summary.protocol]}. "
        f"Train and test share {', '.join(shared) or 'nothing'}.",
    ]
    if shared:
        lines.append("So this score does not show how the model does on a bearing that it has never seen.")
    lines += summary.runs[0].shortcuts
    if summary.simulated:
        lines.append("The signals are simulated: this score says nothing about a real machine.")
    if summary.seeds > 1:
        lines.append(f"Mean ± standard deviation of {summary.seeds} seeds.")
    return lines


def provenance(version: str | None, command: str | None) -> list[str]:
    return [
        *([f"Made with jaxbearing {version}."] if version else []),
        *([f"Command: {command}"] if command else []),
    ]


def percent(*fractions: float | None, digits: int = 2) -> list[str]:
    """A fraction that is None is left out."""
    return [f"{100 * fraction:.{digits}f}" for fraction in fractions if fraction is not None]


def accuracy_cell(scores: Accuracy | None) -> str:
    return _with_deviation(scores, "accuracy") if scores else ""


def _with_deviation(scores: Accuracy, measure: str) -> str:
    return " ± ".join(percent(getattr(scores, measure), getattr(scores, f"{measure}_std")))


def scores_table(rows: Mapping[str, MeanScores]) -> Table:
    return Table(
        ["", *(f"{heading} %" for heading in MEASURES.values())],
        [
            [name, *(_with_deviation(scores, measure) for measure in MEASURES)]
            for name, scores in rows.items()
        ],
    )


def class_table(run: RunScores) -> Table:
    rows = [
        [name, *percent(s.precision, s.recall, s.f1), str(s.windows)] for name, s in run.per_class.items()
    ]
    return Table(["class", "precision %", "recall %", "F1 %", "test windows"], rows)
