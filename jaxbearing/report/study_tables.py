"""The words and tables that set several methods side by side."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import UNSET

from jaxbearing.evaluation.results import Accuracy, PaperSetup, Summary
from jaxbearing.evaluation.stress import SWAMPING_DB
from jaxbearing.report.run_tables import accuracy_cell, caveats, provenance, scores_table
from jaxbearing.report.table import Section, Table

Rows = Mapping[str, Summary]  # by the names of their methods
FILE_NAMES = {
    "accuracy %, trained to tested": "conditions",
    "accuracy %, in noise at": "noise",
    "accuracy %, with": "sensors",
}


class HarderTest(NamedTuple):
    """`kind` is what a table's corner says, `heading` is over the test's column, and `name` stands alone."""

    kind: str
    heading: str
    name: str


def comparison(title: str, rows: Rows, paper: PaperSetup | None) -> Section:
    """The scores, with any paper's beside them; then the accuracies under each kind of harder test."""
    first, scores = next(iter(rows.values())), scores_table(rows)
    notes = [*method_notes(rows, paper), *caveats(first)]
    if any(row.validation for row in rows.values()):
        scores.header.append("validation accuracy %")
        for cells, row in zip(scores.rows, rows.values(), strict=True):
            cells.append(accuracy_cell(row.validation))
    scores.header.extend(["epochs", "parameters"])
    for cells, row in zip(scores.rows, rows.values(), strict=True):
        cells.extend(f"{count:,}" if count else "" for count in (row.epochs, row.parameters))
    if any(row.published is not UNSET for row in rows.values()):
        scores.header.append("paper's accuracy %")
        for cells, row in zip(scores.rows, rows.values(), strict=True):
            cells.append("" if row.published is UNSET else f"{100 * row.published:.4g}")
        notes.append(
            "The paper's figures are its own, from random windows (--protocol paper) and its own settings."
        )
    if first.noises:
        notes.append("Noise is added to the test set. Its levels are signal-to-noise ratios, in dB.")
    if {"blue", "impulsive"} & {noise.colour for noise in first.noises}:
        notes.append("No built-in method is trained in blue or impulsive noise, or was tuned on them.")
    if first.sensor_failures:
        notes.append(f"A dead channel reads zero, and a swamped one has white noise at {SWAMPING_DB:g} dB.")

    notes += provenance(first.version, first.command)

    tables, accuracies = [scores], {name: _harder_tests(row) for name, row in rows.items()}
    tests = list(dict.fromkeys(test for each in accuracies.values() for test in each))
    for kind in dict.fromkeys(test.kind for test in tests):
        columns = [test for test in tests if test.kind == kind]
        lines = [
            [name, *(accuracy_cell(each.get(test)) for test in columns)] for name, each in accuracies.items()
        ]
        tables.append(Table([f"accuracy %, {kind}", *(test.heading for test in columns)], lines))
    return Section(title, tables, notes)


def latex_files(name: str, rows: Rows, paper: PaperSetup | None) -> dict[str, str]:
    """Each table by the name of its file. The last rows state the protocol, seeds and epochs."""
    scores, *harder = comparison("", rows, paper).tables
    tables = {name: scores} | {f"{name}-{FILE_NAMES[table.header[0]]}": table.upright() for table in harder}
    return {f"{stem}.tex": table.latex(method_notes(rows, paper)) for stem, table in tables.items()}


def method_notes(rows: Rows, paper: PaperSetup | None) -> list[str]:
    """The protocol, seeds and epochs of a table, and the paper's wherever they differ."""
    first = next(iter(rows.values()))
    epochs = sorted({row.epochs for row in rows.values() if row.epochs})
    ours = [f"The {first.protocol} protocol", _counted([first.seeds], "seed"), _counted(epochs, "epoch")]
    notes = [", ".join(filter(None, [*ours, "simulated data" * first.simulated])) + "."]
    if paper:
        theirs = [
            first.protocol != "paper" and "random windows",
            paper.seeds not in (None, first.seeds) and f"{paper.seeds} seeds",
            first.epochs != paper.epochs and f"{paper.epochs} epochs",
        ]
        if differences := [phrase for phrase in theirs if phrase]:
            notes.append(f"This is not the paper's set-up, which has {', '.join(differences)}.")
    return notes


def _counted(counts: list[int], noun: str) -> str:
    """Such as `1 seed`, or `6 to 20 epochs` for rising counts."""
    span = " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
    return span and f"{span} {noun}{'' if counts == [1] else 's'}"


def numbers(rows: Rows) -> Table:
    """A line of unrounded fractions for each method, for a program to read."""
    lines = []
    for name, row in rows.items():
        line: dict[str, Any] = {"method": name}
        for key in (
            "protocol",
            "simulated",
            "accuracy",
            "accuracy_std",
            "precision",
            "recall",
            "f1",
            "published",
            "precision_std",
            "recall_std",
            "f1_std",
        ):
            if getattr(row, key) is not UNSET:
                line[key] = getattr(row, key)
        for test, scores in _harder_tests(row).items():
            line |= {f"{key}, {test.name}": value for key, value in vars(scores).items()}
        lines.append(line | {"seeds": row.seeds, "epochs": row.epochs, "parameters": row.parameters})
    header = list(dict.fromkeys(key for line in lines for key in line))
    return Table(header, [[line.get(key) for key in header] for line in lines])


def _harder_tests(summary: Summary) -> dict[HarderTest, Accuracy]:
    tests = {}
    for trained, by_tested in summary.conditions.items():
        for tested, scores in by_tested.items():
            pair = f"{trained} to {tested}"
            tests[HarderTest("trained to tested", pair, pair)] = scores
    for noise in summary.noises:
        tests[HarderTest("in noise at", f"{noise.db:g} dB {noise.colour}", noise.name)] = summary.stressed[
            noise.name
        ]
    for failure in summary.sensor_failures:
        tests[HarderTest("with", failure.name, failure.name)] = summary.stressed[failure.name]
    return tests
