"""Each workload's ratio against the peer that leaves it furthest from its goal."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks import tables

TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]


def ratios(report: tables.Report) -> Figure:
    hardest = [
        min(timed, key=lambda peer: peer["ratio"] / peer["goal"])
        for case in tables.cases(report)
        for records in tables.workloads(report, case).values()
        if (timed := [record for record in records if record["ratio"]])
    ]
    figure = Figure((10, 1.4 + 0.2 * len(hardest)), layout="constrained")
    ax = figure.subplots()
    for met, label, colour, marker in ((True, "goal met", "C0", "o"), (False, "goal missed", "C3", "X")):
        rows = [row for row, peer in enumerate(hardest) if tables.meets_goal(peer) == met]
        ax.scatter(
            [hardest[row]["ratio"] for row in rows], rows, c=colour, marker=marker, label=label, zorder=3
        )
    ax.scatter([peer["goal"] for peer in hardest], range(len(hardest)), s=90, c="k", marker="|", label="goal")
    for row, peer in enumerate(hardest):
        ax.hlines(row, peer["goal"], peer["ratio"], "0.7")
        beside = f"{peer['ratio']:.2f}x {peer['name']}"
        ax.text(1.01, row, beside, transform=ax.get_yaxis_transform(), va="center", size=8)
        if row and peer["case"] != hardest[row - 1]["case"]:
            ax.axhline(row - 0.5, color="0.85", linewidth=0.8)
    ax.axvline(1, color="0.5", linestyle=":")
    ax.set_xscale("log")
    limits = ax.get_xlim()
    ax.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_yticks(range(len(hardest)), [f"{peer['case']}: {peer['workload']}" for peer in hardest], size=8)
    ax.set(xlim=limits, ylim=(len(hardest) - 0.4, -0.6), xlabel="the peer's time over jaxbearing's")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel(tables.conditions(report), size=8)
    return figure
