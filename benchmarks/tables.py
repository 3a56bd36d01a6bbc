"""A run's report, which is what its JSON holds, as tables for the terminal and for the manual."""

from collections import defaultdict
from statistics import mode
from typing import Any

from jaxbearing.report.table import Table

Report = dict[str, Any]
Record = dict[str, Any]  # a `harness.Result`, with its case and workload

FIGURES = (
    "Per item",
    "Items/s",
    "Spread",
    "First call",
    "Peak",
    "Error / limit",
    "Ratio",
    "Goal",
    "Of ceiling",
)


# In the order of what a user waits for. A case that is not listed comes last, under its own name.
TITLES = {
    "study": "A whole study",
    "experiment": "A whole experiment",
    "mffd_step": "MFFD's training step",
    "mtsf_fm_step": "MTSF-FM's training step",
    "baseline_step": "The baselines' training steps",
    "inference": "Inference",
    "dispatch": "One window",
    "ssa": "SSA",
    "scalogram": "Scalogram",
    "cwt": "CWT",
    "other_wavelets": "CWT with other wavelets",
    "spectrogram": "Spectrogram",
    "istft": "Inverse STFT",
    "learned": "Gradients of a taper or of scales",
    "statistics": "The 13 statistics",
    "envelope": "Envelope spectrum",
    "prewhiten": "Cepstral pre-whitening",
    "kurtosis_band": "Choice of band by kurtosis",
    "order_track": "Order tracking",
    "files": "Reading files",
}


def title_of(case: str) -> str:
    return TITLES.get(case, case)


def cases(report: Report) -> list[str]:
    measured = dict.fromkeys(record["case"] for record in report["results"])
    return [case for case in TITLES | measured if case in measured]


def fastest_rivals(report: Report, case: str) -> list[Record]:
    """For each workload that another library ran, the record of the fastest."""
    timed = (
        [each for each in peers if each["is_rival"] and each["ratio"]]
        for _, *peers in workloads(report, case).values()
    )
    return [min(rivals, key=lambda rival: rival["ratio"]) for rivals in timed if rivals]


def workloads(report: Report, case: str) -> dict[str, list[Record]]:
    """The records of each workload, jaxbearing's first."""
    grouped: dict[str, list[Record]] = {}
    for record in report["results"]:
        if record["case"] == case:
            grouped.setdefault(record["workload"], []).append(record)
    return grouped


def conditions(report: Report) -> str:
    hardware, ceilings = report["hardware"], report["ceilings"]
    allocator = "keeps freed memory, as in the commands" if report["allocator_tuned"] else "is as it comes"
    dispatch = "synchronous" if report["synchronous"] else "asynchronous"
    return (
        f"{hardware['cpu']}, {hardware['cores']} cores; JAX runs on {hardware['jax_devices'][0]}. "
        f"Measured ceilings: {ceilings['matrix'] / 1e9:.0f} GFLOP/s in a matrix product, "
        f"{ceilings['memory'] / 1e9:.0f} GB/s in memory.\n"
        f"For jaxbearing and its peers alike, the allocator {allocator}. JAX's dispatch is {dispatch}."
    )


def detailed(report: Report, case: str) -> str:
    table = Table(["Workload", "Implementation", *FIGURES], [])
    for workload, records in workloads(report, case).items():
        for record in records:
            subset = f"first {record['items']}" if record["items"] != records[0]["items"] else ""
            notes = ", ".join(filter(None, [record["setting"], subset]))
            names = [
                workload if record is records[0] else "",
                record["name"] + (f" ({notes})" if notes else ""),
            ]
            table.rows.append([*names, *_figures(record)])
    return f"{case}\n{table.text()}\n"


def _figures(record: Record) -> list[str]:
    error = "" if record["error"] is None else f"{record['error']:.0e} / {record['tolerance']:.0e}"
    if record["status"] != "timed":
        return [record["status"], "", "", "", "", error]
    low, high = record["quartiles"]
    figures: list[str] = [
        _duration(record["seconds_per_item"]),
        _rounded(record["items_per_second"]),
        f"±{(high - low) / record['seconds_per_item'] / 2:.0%}",
        _duration(record["first_call_seconds"]),
        _megabytes(record["peak_bytes"]),
        error,
    ]
    if record["ratio"] is not None:
        return [*figures, f"{record['ratio']:.2f}x", _verdict(f"{record['goal']:g}x", meets_goal(record))]
    goal = record["memory_goal"]
    verdict = _verdict(f"output + {_megabytes(goal)}", record["working_bytes"] <= goal) if goal else ""
    return [*figures, "", verdict, _share(record)]


def markdown(report: Report, case: str) -> str:
    """One row for each workload, and one column for each peer. A missed goal is in italics."""
    grouped, goals = workloads(report, case), defaultdict(list)
    for _, *others in grouped.values():
        for peer in others:
            goals[peer["name"]].append(peer["goal"])
    usual = {name: mode(each) for name, each in goals.items()}
    header = ["Workload", "jaxbearing", "First call", "Working memory", "Of ceiling"]
    header += [f"{name} (goal {goal:g}x)" for name, goal in usual.items()]
    rows = []
    for workload, (ours, *others) in grouped.items():
        ratios = {peer["name"]: _ratio(peer, usual[peer["name"]]) for peer in others}
        memory, goal = _megabytes(ours["working_bytes"]), ours["memory_goal"]
        if goal:
            memory = f"{_marked(memory, ours['working_bytes'] <= goal)} (goal {_megabytes(goal)})"
        times = _duration(ours["seconds_per_item"]), f"{ours['first_call_seconds']:.1f} s"
        rows.append([workload, *times, memory, _share(ours), *(ratios.get(name, "") for name in usual)])
    return f"## {title_of(case)}\n\n{Table(header, rows).markdown()}"


def meets_goal(peer: Record) -> bool:
    return peer["ratio"] >= peer["goal"]


def _ratio(peer: Record, usual_goal: float) -> str:
    if peer["status"] != "timed":
        return peer["status"]
    ratio = _marked(f"{_rounded(peer['ratio'])}x", meets_goal(peer))
    return ratio if peer["goal"] == usual_goal else f"{ratio} (goal {peer['goal']:g}x)"


def _marked(text: str, met: bool) -> str:
    return text if met else f"*{text}*"


def _verdict(goal: str, met: bool) -> str:
    return f"{goal} met" if met else f"{goal} missed"


def _share(ours: Record) -> str:
    """Of the nearer ceiling."""
    share, ceiling = max((share, ceiling) for ceiling, share in ours["share_of_ceiling"].items())
    return f"{_rounded(100 * share, 2)}% {ceiling}" if share >= 1e-4 else ""


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_rounded(seconds * scale)} {unit}"


def _megabytes(count: float | None) -> str:
    return "" if count is None else f"{count / 1e6:.0f} MB"


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):,.10g}"
