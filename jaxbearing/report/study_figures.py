"""Figures that set a study's methods side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxbearing.evaluation.results import Accuracy
from jaxbearing.report.figures import MARKERS, grid, shortened
from jaxbearing.report.run_tables import MEASURES
from jaxbearing.report.study_tables import Rows


def _style(index: int) -> dict:
    return {"color": f"C{index % 10}", "marker": MARKERS[index % len(MARKERS)], "ms": 4}


def _percent(test: Accuracy) -> tuple[float, float]:
    return 100 * test.accuracy, 100 * (test.accuracy_std or 0)


def _legend(figure: Figure, handles: Sequence, rows: Rows) -> Figure:
    figure.legend(handles, shortened(rows), loc="outside right center", frameon=False)
    return figure


def bars(rows: Rows, stresses: Sequence[str]) -> Figure:
    """Accuracy on the test set as recorded, and under each of `stresses`."""
    figure, ((ax,),) = grid(1, 1, 3.4)
    width, handles = 0.85 / len(rows), []
    for index, row in enumerate(rows.values()):
        tests = enumerate([row, *map(row.stressed.get, stresses)])
        places, heights, spreads = np.transpose([(at, *_percent(test)) for at, test in tests if test])
        places += (index - (len(rows) - 1) / 2) * width
        handles.append(ax.bar(places, heights, width, yerr=spreads, color=_style(index)["color"]))
        ax.bar_label(handles[-1], fmt="%.1f", fontsize=7, padding=2)
    ax.set_xticks(range(len(stresses) + 1), ["as recorded", *shortened(stresses)])
    ax.set(ylabel="accuracy, %", ylim=(0, 110), yticks=range(0, 101, 20))
    return _legend(figure, handles, rows)


def radar(rows: Rows) -> Figure:
    figure = Figure((7.5, 4.2), layout="constrained")
    ax = figure.add_subplot(projection="polar")
    angles = np.linspace(0, 2 * np.pi, len(MEASURES) + 1) + np.pi / 4
    values = 100 * np.array([[getattr(row, key) for key in (*MEASURES, "accuracy")] for row in rows.values()])
    handles = [ax.plot(angles, line, **_style(index))[0] for index, line in enumerate(values)]
    ax.set_xticks(angles[:-1], MEASURES.values())
    ax.tick_params(axis="x", pad=12)
    ax.set(xlim=(0, 2 * np.pi), ylim=(max(0, values.min() - max(1, (100 - values.min()) / 3)), 100))
    ax.yaxis.set_major_locator(MaxNLocator(4))
    return _legend(figure, handles, rows)


def convergence(rows: Rows) -> Figure:
    """Each network's first run."""
    histories = {name: row.runs[0].history for name, row in rows.items()}
    validated = all(epoch.validation_accuracy is not None for each in histories.values() for epoch in each)
    titles = {"loss": "training loss", "accuracy": "training accuracy"}
    titles |= {"validation_accuracy": "validation accuracy"} if validated else {}
    figure, (axes,) = grid(1, len(titles), 3.0)
    for ax, (key, title) in zip(axes, titles.items(), strict=True):
        handles = [
            ax.plot(range(1, len(history) + 1), [getattr(epoch, key) for epoch in history], **_style(index))[
                0
            ]
            for index, history in enumerate(histories.values())
        ]
        ax.set(title=title, xlabel="epoch")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return _legend(figure, handles, rows)


def against_noise(rows: Rows) -> Figure:
    figure, ((ax,),) = grid(1, 1, 3.6, 8)
    handles = []
    for index, row in enumerate(rows.values()):
        white = [noise for noise in row.noises if noise.colour == "white"]
        decibels, means, spreads = np.transpose([(n.db, *_percent(row.stressed[n.name])) for n in white])
        handles.append(ax.errorbar(decibels, means, spreads, capsize=2, **_style(index)))
    ax.set(xlabel="signal-to-noise ratio, dB (white noise)", ylabel="accuracy, %")
    ax.invert_xaxis()
    return _legend(figure, handles, rows)
