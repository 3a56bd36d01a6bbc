"""The words and tables that the terminal and the page both show, from a summary."""

from collections.abc import Mapping
from typing import Any, NamedTuple

HELD_OUT = {
    "paper": "random windows",
    "time": "the end of each recording",
    "recording": "whole recordings",
    "bearing": "whole physical bearings",
}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def title(summary: Mapping[str, Any]) -> str:
    dataset = summary["dataset"]
    simulated = " (simulated)" if summary["simulated"] and dataset != "simulated" else ""
    return f"{summary['method']} on {'simulated data' if dataset == 'simulated' else dataset}{simulated}"


def notes(summary: Mapping[str, Any]) -> list[str]:
    """What the scores do and do not show."""
    protocol, shared, runs = summary["protocol"], summary["train_and_test_share"], summary["runs"]
    windows = runs[0]["windows"]
    lines = [
        f"Protocol {protocol}: the test side is {HELD_OUT[protocol]}. "
        f"Train and test share {', '.join(shared) or 'nothing'}.",
    ]
    if shared:
        lines.append("So this score does not show how the model does on a bearing that it has never seen.")
    if summary["simulated"]:
        lines.append("The signals are simulated: this score says nothing about a real machine.")
    if len(runs) > 1:
        lines.append(
            f"Mean ± standard deviation of {len(runs)} seeds; the saved model is seed {runs[0]['seed']}'s."
        )
    lines.append(
        f"{windows['train']} training, {windows['validation']} validation and {windows['test']} test windows "
        f"of {', '.join(summary['channels'])} at {summary['sample_rate']:g} Hz."
    )
    return lines


def _percent(scores: Mapping[str, Any], *names: str) -> list[str]:
    return [f"{100 * scores[name]:.2f}" for name in names]


def scores_table(summary: Mapping[str, Any]) -> Table:
    parts = {f"{name} branch": scores for name, scores in summary["branches"].items()}
    rows = []
    for name, scores in {**parts, summary["method"]: summary}.items():
        accuracy, *rest = _percent(scores, "accuracy", "precision", "recall", "f1")
        spread = "" if scores["accuracy_std"] is None else f" ± {100 * scores['accuracy_std']:.2f}"
        rows.append([name, accuracy + spread, *rest])
    return Table(["", "accuracy %", "precision %", "recall %", "F1 %"], rows)


def class_table(run: Mapping[str, Any]) -> Table:
    rows = [
        [name, *_percent(scores, "precision", "recall", "f1"), str(scores["windows"])]
        for name, scores in run["per_class"].items()
    ]
    return Table(["class", "precision %", "recall %", "F1 %", "test windows"], rows)
