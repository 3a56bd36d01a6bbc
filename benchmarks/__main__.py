"""`python -m benchmarks [CASE ...] [--json FILE] [--quick]`: time jaxbearing against its peers.

With `--plan`, compile for GPUs instead, and check the plans against their budgets.
"""

import argparse
import json
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from benchmarks import tables

# They hold OpenBLAS to slower kernels, and it reads them when NumPy is first imported.
SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
CPUINFO = Path("/proc/cpuinfo")


def main(arguments: list[str] | None = None) -> int:
    """Run the cases. The status is 1 if a peer's output disagrees; a missed goal is only reported."""
    for variable in SLOWING_VARIABLES:
        os.environ.pop(variable, None)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room on the GPU too
    options = _options(arguments)
    if options.plan:
        from benchmarks.plans.command import run

        return run(options.cases, quick=options.quick, markdown=options.markdown, json_file=options.json)
    report = json.loads(options.show.read_text()) if options.show else _begin(options)

    print(tables.conditions(report), end="\n\n")
    stored = [case for case in tables.cases(report) if case in (options.cases or [case])]
    for case in stored if options.show else _measured(report, options):
        if options.markdown:
            print(tables.markdown(report, case), flush=True)
        else:
            print(tables.detailed(report, case), flush=True)
        if options.json:  # after each case, so that an interrupted run keeps what it measured
            options.json.write_text(json.dumps(report, indent=1))
    if options.plot:
        from benchmarks.plot import ratios

        ratios(report).savefig(options.plot, dpi=110)
    return int(any(record["status"] == "disagrees" for record in report["results"]))


def _options(arguments: list[str] | None) -> argparse.Namespace:
    from benchmarks import cases

    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time jaxbearing and its peers."
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"{', '.join(cases.names())} (default: all)")
    add("--plan", action="store_true", help="compile for GPUs and check the budgets; CASE is part of a name")
    add("--quick", action="store_true", help="fewer sizes and rounds; with --plan, one card")
    add("--json", type=Path, metavar="FILE", help="also write the results to this file")
    add("--plot", type=Path, metavar="FILE", help="also draw the ratios, as PNG, SVG or PDF")
    add("--markdown", action="store_true", help="print the manual's tables instead of the detailed ones")
    add("--show", type=Path, metavar="FILE", help="present an earlier run's JSON instead of measuring")
    add("--plain-allocator", action="store_true", help="leave malloc as a plain `import jaxbearing` has it")
    add("--async-dispatch", action="store_true", help="leave JAX's asynchronous dispatch on, likewise")
    options = parser.parse_args(arguments)

    for name in ("plot", "show", "plain_allocator", "async_dispatch"):
        if options.plan and getattr(options, name):
            parser.exit(2, f"--{name.replace('_', '-')} is for timings; leave it out with --plan.\n")
    if not options.plan and (unknown := sorted(set(options.cases) - set(cases.names()))):
        parser.exit(2, f"No case is named {unknown[0]!r}; choose from {', '.join(cases.names())}.\n")
    for option, path in {"--json": options.json, "--plot": options.plot}.items():
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.exit(2, f"Cannot write {path}; give {option} a file in an existing folder.\n")
    if options.plot and options.plot.suffix not in (".png", ".svg", ".pdf"):
        parser.exit(2, f"Cannot draw {options.plot}; give --plot a .png, .svg or .pdf file.\n")
    if options.show and not options.show.is_file():
        parser.exit(2, f"Cannot read {options.show}; give --show a file that --json wrote.\n")
    return options


def _begin(options: argparse.Namespace) -> tables.Report:
    """Set the process up, and measure the machine."""
    import jax

    from benchmarks import ceilings
    from jaxbearing.cli.process import dispatch_synchronously, keep_freed_memory

    jax.config.update("jax_enable_compilation_cache", False)  # A first call is to include compiling.
    if not options.plain_allocator:
        keep_freed_memory()
    if not options.async_dispatch:
        dispatch_synchronously()
    return {
        "hardware": hardware(),
        "ceilings": {"matrix": ceilings.flops_per_second(), "memory": ceilings.bytes_per_second()},
        "allocator_tuned": not options.plain_allocator and platform.libc_ver()[0] == "glibc",
        "synchronous": not options.async_dispatch,
        "quick": options.quick,
        "results": [],
    }


def _measured(report: tables.Report, options: argparse.Namespace) -> Iterator[str]:
    """Add each case to the report, and yield its name."""
    import jax

    from benchmarks import cases, harness

    for case in dict.fromkeys(options.cases or cases.names()):
        jax.clear_caches()  # or a first call could find an earlier case's program
        for workload in cases.workloads(case, options.quick):
            print(f"{case}: {workload.name}", file=sys.stderr)
            results = harness.measure(workload, harness.FEWEST_ROUNDS if options.quick else harness.ROUNDS)
            records = [{"case": case, "workload": workload.name, **asdict(result)} for result in results]
            records[0]["share_of_ceiling"] = {
                "matrix": records[0]["flops_per_second"] / report["ceilings"]["matrix"],
                "memory": records[0]["bytes_per_second"] / report["ceilings"]["memory"],
            }
            report["results"] += records
        report["versions"] = versions()
        if case in tables.cases(report):  # The longest cases have no quick form.
            yield case


def hardware() -> dict[str, Any]:
    import jax

    from jaxbearing.backend import CORES

    cpuinfo = CPUINFO.read_text() if CPUINFO.exists() else ""
    models = cpuinfo.partition("model name\t: ")[2].splitlines()
    vectors = " with AVX-512" if " avx512f " in cpuinfo else " with AVX2" if " avx2 " in cpuinfo else ""
    return {
        "cpu": models[0] + vectors if models else platform.processor(),
        "cores": CORES,
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "jax_devices": [device.device_kind for device in jax.devices()],
    }


_providers = cache(metadata.packages_distributions)


def versions() -> dict[str, str]:
    """Of Python, and of every installed package that the run imported."""
    providers = _providers()
    imported = {name for module in list(sys.modules) for name in providers.get(module, ())}
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in sorted(imported)}


if __name__ == "__main__":
    sys.exit(main())
