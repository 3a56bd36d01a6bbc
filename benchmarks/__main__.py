"""`python -m benchmarks [CASE ...] [--json FILE] [--quick]`: time jaxbearing against its peers."""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from benchmarks.harness import Result

# They hold OpenBLAS to slower kernels, and it reads them when NumPy is first imported.
SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def main(arguments: list[str] | None = None) -> int:
    """Run the cases. The status is 1 if a peer's output disagrees; a missed goal is only reported."""
    for variable in SLOWING_VARIABLES:
        os.environ.pop(variable, None)
    from benchmarks import cases, harness

    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time jaxbearing and its peers."
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(cases.names())} (default: all)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results to this file")
    parser.add_argument("--quick", action="store_true", help="fewer sizes and rounds")
    options = parser.parse_args(arguments)
    if unknown := sorted(set(options.cases) - set(cases.names())):
        parser.exit(2, f"No case is named {unknown[0]!r}; choose from {', '.join(cases.names())}.\n")
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        parser.exit(2, f"Cannot write {options.json}; give --json a file in an existing folder.\n")

    console = Console(width=None if sys.stdout.isatty() else 170)
    records: list[dict[str, Any]] = []
    for case in options.cases or cases.names():
        measured = []
        for workload in cases.workloads(case, options.quick):
            print(f"{case}: {workload.name}", file=sys.stderr)
            results = harness.measure(workload, rounds=3 if options.quick else harness.ROUNDS)
            measured.append((workload.name, results))
            records += [{"case": case, "workload": workload.name, **asdict(result)} for result in results]
        console.print(table(case, measured))
        if options.json:  # after each case, so that an interrupted run keeps what it measured
            report = {"hardware": hardware(), "versions": versions(), "quick": options.quick}
            options.json.write_text(json.dumps({**report, "results": records}, indent=1))
    return int(any(record["status"] == "disagrees" for record in records))


def table(case: str, measured: "list[tuple[str, list[Result]]]") -> Table:
    result_table = Table("Workload", "Implementation", title=case)
    for header in ("Per item", "Spread", "First call", "Peak", "Error / limit", "Ratio", "Goal"):
        result_table.add_column(header, justify="right")
    for workload, results in measured:
        for result in results:
            subset = f"first {result.items}" if result.items != results[0].items else ""
            notes = ", ".join(filter(None, [result.setting, subset]))
            names = [workload if result is results[0] else "", result.name + (f" ({notes})" if notes else "")]
            result_table.add_row(*map(Text, names), *_figures(result), end_section=result is results[-1])
    return result_table


def _figures(result: "Result") -> list[str]:
    error = "" if result.error is None else f"{result.error:.0e} / {result.tolerance:.0e}"
    if result.seconds_per_item is None or result.first_call_seconds is None:
        return [result.status, "", "", "", error]
    figures = [
        _duration(result.seconds_per_item),
        f"±{(result.quartiles[1] - result.quartiles[0]) / result.seconds_per_item / 2:.0%}",
        _duration(result.first_call_seconds),
        "" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:.0f} MB",
        error,
    ]
    if result.ratio is not None and result.goal is not None:
        verdict = "[green]met" if result.ratio >= result.goal else "[red]missed"
        figures += [f"{result.ratio:.2f}x", f"{result.goal:g}x {verdict}"]
    return figures


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.1f} {unit}"


def hardware() -> dict[str, Any]:
    import jax

    cpuinfo = Path("/proc/cpuinfo")
    models = cpuinfo.read_text().partition("model name\t: ")[2].splitlines() if cpuinfo.exists() else []
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "jax_devices": [device.device_kind for device in jax.devices()],
    }


def versions() -> dict[str, str]:
    """Of Python, and of every installed package that the run imported."""
    providers = metadata.packages_distributions()
    imported = {name for module in list(sys.modules) for name in providers.get(module, ())}
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in sorted(imported)}


if __name__ == "__main__":
    sys.exit(main())
