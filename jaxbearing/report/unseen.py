"""The words, tables and page of the unseen-bearing study, from its summary."""

import json
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from jaxbearing.evaluation.unseen_results import MeanOverSplits, MethodScores, UnseenSummary
from jaxbearing.report.figures import WIDTH, grid
from jaxbearing.report.html import drawing, fill, pictures
from jaxbearing.report.page import Page, figure_files
from jaxbearing.report.run_tables import percent, provenance
from jaxbearing.report.table import Section, Table

PUBLISHED_FOREST = {"cwru": 85.5, "paderborn": 69.7, "ottawa": 85.6}  # from the authors' saved outputs


def section(summary: UnseenSummary) -> Section:
    title = f"Unseen bearings: {'simulated data' if summary.simulated else summary.dataset}"
    return Section(title, _tables(summary), _notes(summary) + provenance(summary.version, summary.command))


def _notes(summary: UnseenSummary) -> list[str]:
    lines = [
        "Protocol bearing: no physical bearing is on both sides of a split. Each second of vibration gets "
        "a yes or no for each fault type; an AUROC of 50 is chance.",
        f"All splits draw on the same {summary.bearings} bearings ({summary.signals} signals), so "
        "they are not independent trials. ± is the standard deviation over the splits.",
    ]
    if summary.simulated:
        lines.append("The signals are simulated: these scores say nothing about a real machine.")
    else:
        lines.append(
            f"The published forest scores {PUBLISHED_FOREST[summary.dataset]} on the original files "
            "(Vieira et al., arXiv:2509.22267)."
        )
    if summary.dataset == "cwru":
        lines += [
            "The envelope method's settings were chosen on five other draws of these same bearings.",
            "CWRU's ball faults hardly show their lines, so expect the envelope method to call them healthy.",
        ]
    return [*lines, f"The saved model is the {summary.method} method's, from the first split."]


def _tables(summary: UnseenSummary) -> list[Table]:
    """The methods that ran on every split; and, if some ran on fewer, all of them on those."""
    methods = _methods(summary)
    whole = {name: scores for name, scores in methods.items() if scores.splits == summary.splits}
    return [_table(whole)] if whole == methods else [_table(whole), _table(summary.on_common_splits)]


def render(summary: UnseenSummary) -> Page:
    with drawing():
        drawn = [
            ("Every split", "One dot for each split, and a bar at the mean.", _every_split(summary)),
            (
                "Every bearing, when held out",
                f"The {summary.method} method's mean probabilities, in %. A frame marks the true fault.",
                _every_bearing(summary),
            ),
        ]
        shown, files = pictures(drawn), figure_files(drawn, summary.simulated)
    names = ("scores", "common-splits")
    files |= {
        f"tables/{name}.tex": table.latex(["Simulated data."] * summary.simulated).encode()
        for name, table in zip(names, _tables(summary), strict=False)
    }
    html = fill(
        "unseen.html",
        **section(summary)._asdict(),
        pictures=shown,
        simulated=summary.simulated,
        settings={name: json.dumps(scores.settings) for name, scores in _methods(summary).items()},
    )
    return Page(html, files)


def _methods(summary: UnseenSummary) -> dict[str, MethodScores]:
    return {summary.method: summary, **summary.baselines}


def _table(methods: Mapping[str, MeanOverSplits]) -> Table:
    rows = []
    for name, scores in methods.items():
        macro = " ± ".join(percent(scores.macro_auroc, scores.macro_auroc_std, digits=1))
        rows.append([name, str(scores.splits), macro, *percent(*scores.auroc.values(), digits=1)])
    return Table(["", "splits", "macro AUROC %", *next(iter(methods.values())).auroc], rows)


def _every_split(summary: UnseenSummary) -> Figure:
    methods, faults = _methods(summary), list(summary.auroc)
    figure = Figure((WIDTH, 1.2 + 0.5 * len(methods)), layout="constrained")
    axes = figure.subplots(1, 1 + len(faults), sharex=True, sharey=True)
    for row, scores in enumerate(methods.values()):
        values = 100 * np.array([[run.macro_auroc, *run.auroc.values()] for run in scores.runs])
        spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        for ax, column in zip(axes, values.T, strict=True):
            ax.plot(column, row + spread, ".", color=f"C{row}", alpha=0.6, ms=4)
            ax.vlines(column.mean(), row - 0.4, row + 0.4, color="black")
    for ax, name in zip(axes, ["macro", *faults], strict=True):
        ax.axvline(50, color="0.7", linestyle=":")
        ax.set(title=name, xlabel="AUROC, %")
    axes[0].set_yticks(range(len(methods)), list(methods))
    axes[0].invert_yaxis()
    return figure


def _every_bearing(summary: UnseenSummary) -> Figure:
    bearings, faults = summary.held_out, list(summary.auroc)
    values = 100 * np.array([list(bearing.probabilities.values()) for bearing in bearings]).T
    figure, ((ax,),) = grid(1, 1, 1.3 + 0.35 * len(faults))
    ax.pcolormesh(range(len(bearings)), range(len(faults)), values, cmap="Blues", vmin=0, vmax=100)
    for (row, column), value in np.ndenumerate(values):
        ax.text(
            column, row, f"{value:.0f}", ha="center", va="center", color="white" if value > 55 else "black"
        )
        if faults[row] in bearings[column].faults:
            ax.bar(column, 0.9, 0.9, row - 0.45, fill=False, edgecolor="C1", linewidth=1.5)
    ax.set_xticks(range(len(bearings)), [bearing.bearing for bearing in bearings], rotation=45, ha="right")
    ax.set_yticks(range(len(faults)), faults)
    ax.set(xlim=(-0.5, len(bearings) - 0.5), ylim=(len(faults) - 0.5, -0.5))
    return figure
