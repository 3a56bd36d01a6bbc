"""The words and tables that set several methods side by side."""

import re
from collections.abc import Mapping
from typing import Any

from jaxbearing.evaluation.stress import SWAMPING_DB
from jaxbearing.report.tables import Table, accuracy_cell, caveats, scores_table

Rows = Mapping[str, Mapping[str, Any]]  # summaries, by the names of their methods


def _further_accuracies(summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By what a table's corner says of the kind of test, and then by the test's name."""
    stressed, failures = summary["stressed"], failures_of(summary)
    pairs = summary["conditions"].items()
    return {
        "trained to tested": {f"{a} to {b}": scores for a, tested in pairs for b, scores in tested.items()},
        "in noise at": {name: scores for name, scores in stressed.items() if name not in failures},
        "with": {name: stressed[name] for name in failures},
    }


def comparison_tables(rows: Rows) -> list[Table]:
    """The scores, with any paper's beside them; then the accuracies under each kind of harder test."""
    scores = scores_table(rows)
    if any("published" in row for row in rows.values()):
        scores.header.append("paper's accuracy %")
        for cells, row in zip(scores.rows, rows.values(), strict=True):
            cells.append(f"{100 * row['published']:.4g}" if "published" in row else "")
    shown, further = [scores], {name: _further_accuracies(row) for name, row in rows.items()}
    for kind in next(iter(further.values())):
        if tests := list(dict.fromkeys(test for each in further.values() for test in each[kind])):
            header = [
                f"accuracy %, {kind}",
                *(re.sub(r"^(white|pink) noise at (.* dB)$", r"\2 \1", test) for test in tests),
            ]
            lines = [
                [name, *(accuracy_cell(each[kind].get(t)) for t in tests)] for name, each in further.items()
            ]
            shown.append(Table(header, lines))
    return shown


def failures_of(summary: Mapping[str, Any]) -> list[str]:
    return [name for name in summary["stressed"] if name.endswith((" dead", " swamped"))]


def comparison_notes(rows: Rows) -> list[str]:
    first = next(iter(rows.values()))
    lines = caveats(first)
    if any("published" in row for row in rows.values()):
        lines.append(
            "The paper's figures are its own, from random windows (--protocol paper) and its own settings."
        )
    if any(" noise at " in name for name in first["stressed"]):
        lines.append(
            "Noise is Gaussian and added to the test side. Its dB are a recording's variance over its own."
        )
    if failures_of(first):
        lines.append(f"A dead channel reads zero, and a swamped one has white noise at {SWAMPING_DB:g} dB.")
    return lines


def numbers(rows: Rows) -> list[list[Any]]:
    """A header and a line per method, of unrounded fractions, for a program to read."""
    lines = []
    for name, row in rows.items():
        line = {"method": name, "protocol": row["protocol"], "simulated": row["simulated"]}
        line |= {
            key: row[key]
            for key in ("accuracy", "accuracy_std", "precision", "recall", "f1", "published")
            if key in row
        }
        for tests in _further_accuracies(row).values():
            line |= {
                f"{key}, {test}": value for test, scores in tests.items() for key, value in scores.items()
            }
        lines.append(line)
    header = list(dict.fromkeys(key for line in lines for key in line))
    return [header, *([line.get(key) for key in header] for line in lines)]
