"""The report's figures, as matplotlib objects."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxbearing.errors import printable
from jaxbearing.evaluation.evidence import ClassView, Evidence
from jaxbearing.methods.base import Illustration

WIDTH = 10.0
MARKERS = "os^Dv"
MOST_VECTOR_POINTS = 2048  # More make a large file, and fewer are drawn sooner than a bitmap of them.


def grid(rows: int, columns: int, height: float, width: float = WIDTH) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def shortened(names: Iterable[str]) -> list[str]:
    return [name if len(name) <= 28 else f"{name[:13]}…{name[-14:]}" for name in map(printable, names)]


def learning_curves(evidence: Evidence) -> Figure:
    history = evidence.history
    epochs, branches = np.arange(1, len(history) + 1), list(history[0].weights)
    figure, (axes,) = grid(1, 3 if branches else 2, 3.0)
    for ax, measure in zip(axes, ("loss", "accuracy"), strict=False):
        ax.plot(epochs, [getattr(epoch, measure) for epoch in history], ".-", label="training")
        if history[0].validation_loss is not None:
            ax.plot(
                epochs,
                [getattr(epoch, f"validation_{measure}") for epoch in history],
                ".-",
                label="validation",
            )
        ax.set_title(measure)
    if branches:
        alpha = [1 / len(branches), *(epoch.weights[branches[0]] for epoch in history)]
        axes[2].plot([0, *epochs], alpha, ".-", color="C2", label=f"weight of the {branches[0]} branch")
        axes[2].set(title="alpha", ylim=(0, 1))
    for ax in axes:
        ax.set_xlabel("epoch")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend(frameon=False)
    return figure


def confusion(view: ClassView) -> Figure:
    counts, names = np.array(view.confusion), shortened(view.classes)
    side = min(WIDTH, 3 + 0.35 * len(names))
    figure, ((ax,),) = grid(1, 1, side, side)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted", ylabel="true")
    return figure


def true_against_predicted(evidence: Evidence) -> Figure:
    order = np.argsort(evidence.true, kind="stable")
    true, predicted, names = (
        evidence.true[order],
        evidence.predicted[order],
        shortened(evidence.view.classes),
    )
    figure, ((ax,),) = grid(1, 1, 1.6 + 0.2 * len(names))
    ax.step(range(len(true)), true, where="mid", color="0.6", label="true")
    for chosen, style, label in ((predicted == true, ".C0", "right"), (predicted != true, "xC3", "wrong")):
        ax.plot(
            np.flatnonzero(chosen),
            predicted[chosen],
            style,
            ms=4,
            label=f"predicted, {label}",
            rasterized=len(true) > MOST_VECTOR_POINTS,
        )
    ax.set_yticks(range(len(names)), names)
    ax.set_xlabel("test window, in order of true class")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def embedding_map(view: ClassView) -> Figure:
    names, points, classes = (
        shortened(view.classes),
        np.array(view.map_points),
        np.array(view.map_classes),
    )
    figure, ((ax,),) = grid(1, 1, 5.0, 7.5)
    dots = [
        ax.scatter(
            *points[classes == index].T,
            s=12,
            color=colormaps["tab10"](index % 10),
            marker=MARKERS[index // 10 % len(MARKERS)],
        )
        for index in range(len(names))
    ]
    ax.set(xticks=[], yticks=[])
    figure.legend(dots, names, loc="outside right center", ncols=math.ceil(len(names) / 20), frameon=False)
    return figure


def illustration(shown: Illustration, evidence: Evidence) -> Figure:
    """A row of panels per class; a lone panel per class is wrapped into rows."""
    names, milliseconds = shortened(evidence.illustrated_classes), 1000 * evidence.window_seconds
    panels = {title: np.asarray(panel) for title, panel in shown.panels.items()}
    cells = [(index, title) for index in range(len(names)) for title in panels]
    columns = len(panels) if len(panels) > 1 else min(3, len(names))
    rows = math.ceil(len(cells) / columns)
    figure, axes = grid(rows, columns, 0.4 + rows * (1.7 if shown.frequencies else 1.25))
    for position, (ax, (index, title)) in enumerate(zip(axes.flat, cells, strict=False)):
        values = panels[title][index]
        if title in shown.frequencies:
            _draw_image(ax, values, shown.frequencies[title], milliseconds)
        elif title in shown.kept:
            _draw_singular_values(ax, values, shown.kept[title][index])
        else:
            signals = (panel[index] for name, panel in panels.items() if name not in shown.kept)
            reach = 1.05 * max(np.abs(signal).max() for signal in signals) or 1
            times = np.linspace(0, milliseconds, len(values))
            ax.plot(times, values, lw=0.5, rasterized=len(values) > MOST_VECTOR_POINTS)
            ax.set(xlim=(0, milliseconds), ylim=(-reach, reach))
        ax.set_title(f"{names[index]}\n{title}" if len(panels) > 1 else names[index], fontsize=8.5)
        if position >= len(cells) - columns:
            ax.set_xlabel("component" if title in shown.kept else "ms")
    for ax in axes.flat[len(cells) :]:
        ax.set_axis_off()
    return figure


def _draw_singular_values(ax: Axes, values: np.ndarray, is_kept: np.ndarray) -> None:
    decibels = 20 * np.log10(np.maximum(values / (values[0] or 1), 1e-6))
    for chosen, colour in ((is_kept, "C0"), (~is_kept, "0.6")):
        ax.plot(1 + np.flatnonzero(chosen), decibels[chosen], ".", color=colour, ms=4)
    ax.set_ylabel("dB")


def _draw_image(ax: Axes, image: np.ndarray, frequencies: np.ndarray, milliseconds: float) -> None:
    extent = (0, milliseconds, -0.5, len(image) - 0.5)
    ax.imshow(image, origin="lower", aspect="auto", extent=extent, cmap="magma", interpolation="none")
    rows = [0, len(image) // 2, len(image) - 1]
    ax.set_yticks(rows, [f"{frequencies[row]:.0f} Hz" for row in rows])
