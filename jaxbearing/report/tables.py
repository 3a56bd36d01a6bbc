"""The words and tables that the terminal and the page both show, from a summary."""

from collections.abc import Mapping
from typing import Any, NamedTuple

HELD_OUT = {
    "paper": "random windows",
    "time": "the end of each recording",
    "recording": "whole recordings",
    "condition": "the other loads or speeds, after training on each one in turn",
    "bearing": "whole physical bearings",
}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def data_name(summary: Mapping[str, Any]) -> str:
    dataset = summary["dataset"]
    simulated = " (simulated)" if summary["simulated"] and dataset != "simulated" else ""
    return "simulated data" if dataset == "simulated" else dataset + simulated


def title(summary: Mapping[str, Any]) -> str:
    return f"{summary['method']} on {data_name(summary)}"


def first_run(summary: Mapping[str, Any]) -> str:
    run = summary["runs"][0]
    return f"seed {run['seed']}" + (f", trained on {run['trained_on']}" if "trained_on" in run else "")


def caveats(summary: Mapping[str, Any]) -> list[str]:
    """What the scores do and do not show."""
    protocol, shared, runs = summary["protocol"], summary["train_and_test_share"], summary["runs"]
    lines = [
        f"Protocol {protocol}: the test side is {HELD_OUT[protocol]}. "
        f"Train and test share {', '.join(shared) or 'nothing'}.",
    ]
    if shared:
        lines.append("So this score does not show how the model does on a bearing that it has never seen.")
    lines += runs[0]["shortcuts"]
    if summary["simulated"]:
        lines.append("The signals are simulated: this score says nothing about a real machine.")
    if (seeds := len({run["seed"] for run in runs})) > 1:
        lines.append(f"Mean ± standard deviation of {seeds} seeds.")
    return lines


def notes(summary: Mapping[str, Any]) -> list[str]:
    lines, windows = caveats(summary), summary["runs"][0]["windows"]
    if len(summary["runs"]) > 1:
        lines.append(f"The saved model is from {first_run(summary)}.")
    lines.append(
        f"{windows['train']} training, {windows['validation']} validation and {windows['test']} test windows "
        f"of {', '.join(summary['channels'])} at {summary['sample_rate']:g} Hz."
    )
    return lines


def _percent(scores: Mapping[str, Any], *names: str) -> list[str]:
    return [f"{100 * scores[name]:.2f}" for name in names]


def accuracy_cell(scores: Mapping[str, Any] | None) -> str:
    if scores is None:
        return ""
    return " ± ".join(_percent(scores, "accuracy", *["accuracy_std"] * (scores["accuracy_std"] is not None)))


def scores_table(rows: Mapping[str, Mapping[str, Any]]) -> Table:
    return Table(
        ["", "accuracy %", "precision %", "recall %", "F1 %"],
        [[name, accuracy_cell(s), *_percent(s, "precision", "recall", "f1")] for name, s in rows.items()],
    )


def tables_of(summary: Mapping[str, Any]) -> list[Table]:
    """The scores, with each branch's; and under the condition protocol, each pair's accuracy."""
    branches = {f"{name} branch": scores for name, scores in summary["branches"].items()}
    scores, pairs = scores_table({**branches, summary["method"]: summary}), summary["conditions"]
    rows = [[taught, *(accuracy_cell(pairs[taught].get(tested)) for tested in pairs)] for taught in pairs]
    return (
        [scores, Table(["trained on", *(f"tested on {name}" for name in pairs)], rows)] if pairs else [scores]
    )


def class_table(run: Mapping[str, Any]) -> Table:
    rows = [
        [name, *_percent(scores, "precision", "recall", "f1"), str(scores["windows"])]
        for name, scores in run["per_class"].items()
    ]
    return Table(["class", "precision %", "recall %", "F1 %", "test windows"], rows)
