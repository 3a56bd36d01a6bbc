"""One picture of a run: each workload's speed as a multiple of its fastest rival's."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks import tables

TICKS = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
GOAL = 2
# The label, colour and marker of the ratios from each bound to the next.
BANDS = {
    0: ("jaxbearing is slower", "#c0392b", "X"),
    1: ("faster", "#d98c00", "s"),
    GOAL: ("at least twice as fast, which is the goal", "#1b7837", "o"),
}


def ratios(report: tables.Report) -> Figure:
    rows = {case: found for case in tables.cases(report) if (found := tables.fastest_rivals(report, case))}
    figure = Figure((10, 1.7 + 0.3 * len(rows)), layout="constrained")
    ax = figure.subplots()
    points = [(rival["ratio"], row) for row, rivals in enumerate(rows.values()) for rival in rivals]
    for bound, (label, colour, marker) in BANDS.items():
        within = [point for point in points if _band(point[0]) == bound]
        x, y = [ratio for ratio, _ in within], [row for _, row in within]
        ax.scatter(x, y, 30, colour, marker=marker, label=label, alpha=0.85, linewidths=0, zorder=3)
    for row, rivals in enumerate(rows.values()):
        ax.text(1.01, row, _span(rivals), transform=ax.get_yaxis_transform(), va="center", size=8.5)
    ax.axvline(1, color="0.2", linewidth=1)
    ax.axvline(GOAL, color=BANDS[GOAL][1], linewidth=1, linestyle="--")
    ax.grid(axis="y", color="0.9")
    ax.set_xscale("log")
    limits = ax.get_xlim()
    ax.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_yticks(range(len(rows)), [tables.title_of(case) for case in rows], size=9)
    ax.set(xlim=limits, ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel("jaxbearing's speed as a multiple of the fastest other library's; one mark for each size")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel(tables.conditions(report), size=8)
    return figure


def _band(ratio: float) -> int:
    return max(bound for bound in BANDS if bound <= ratio)


def _span(rivals: list[tables.Record]) -> str:
    ends = dict.fromkeys(f"{end(rival['ratio'] for rival in rivals):.2f}" for end in (min, max))
    return f"{' to '.join(ends)}x {', '.join(dict.fromkeys(rival['name'] for rival in rivals))}"
