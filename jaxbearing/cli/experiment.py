"""Run one method on one dataset, and leave its scores, report and model in a folder."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import jax
import rich.progress
import rich.table
from rich.console import Console

from jaxbearing.cli.errors import printable
from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.data.datasets import load_dataset
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.holdout import Result, evaluate
from jaxbearing.evaluation.summary import summarise
from jaxbearing.method import Method, require
from jaxbearing.report import page, tables
from jaxbearing.training.loop import Progress, check_seed, with_epochs
from jaxbearing.training.parallel import choose_devices
from jaxbearing.training.storage import claim_empty_folder


def run(method: Method, options: ExperimentOptions) -> None:
    # Every cheap refusal comes before a download or a training run.
    method = with_epochs(method, options.epochs)
    require(options.repeats >= 1, "--repeats", options.repeats, "1 or more")
    for seed in (options.seed, options.seed + options.repeats - 1):
        check_seed(seed)
    _split_cpu(options.devices)
    choose_devices(options.devices)
    dataset = options.dataset or ("files" if options.source else "simulated")
    out = options.out or Path("runs", f"{method.name.lower()}-{dataset}-{datetime.now():%Y%m%d-%H%M%S}")
    if out.exists():
        claim_empty_folder(out)
    recordings = load_dataset(
        dataset, source=options.source, config=options.config, sample_rate=options.sample_rate
    )
    claim_empty_folder(out)

    results: list[Result] = []
    for seed in range(options.seed, options.seed + options.repeats):
        with _progress_bar(f"{method.name}, {dataset}, seed {seed}") as progress:
            result = evaluate(
                method,
                recordings,
                protocol=results[0].split.protocol if results else options.protocol,
                seed=seed,
                devices=options.devices,
                channels=options.channel or None,
                progress=progress,
            )
        if not results:
            result.model.save(out / "model")
        results.append(result)

    summary = summarise(results, dataset)
    _write_new(out / "metrics.json", json.dumps(summary, indent=2))
    _print(summary)
    _write_new(out / "report.html", page.render(summary, gather_evidence(results[0])))
    print(f"Wrote metrics.json, report.html and model/ in {printable(str(out))}", file=sys.stderr)


def _split_cpu(devices: int | None) -> None:
    """JAX shows a CPU as one device unless told otherwise before it starts."""
    cores = max(2, os.cpu_count() or 1)
    if devices and devices > 1:
        with suppress(RuntimeError):  # already started, by the program that called us
            jax.config.update("jax_num_cpu_devices", min(devices, cores))


def _write_new(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)


@contextmanager
def _progress_bar(name: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each tenth of the run."""
    console = Console(stderr=True, highlight=False)
    columns = (
        *rich.progress.Progress.get_default_columns(),
        rich.progress.TextColumn("{task.fields[status]}"),
    )
    with rich.progress.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task(name, total=None, status="reading"), set()

        def update(done: int, total: int, status: str) -> None:
            bar.update(task, completed=done, total=total, status=status)
            if not console.is_terminal and (tenth := 10 * done // total) not in logged:
                logged.add(tenth)
                console.print(f"{name}: {100 * done // total}%, {status}", soft_wrap=True)

        yield update


def _print(summary: Mapping[str, Any]) -> None:
    header, rows = tables.scores_table(summary)
    columns = [rich.table.Column(name, justify="right" if name else "left") for name in header]
    table = rich.table.Table(*columns, title=tables.title(summary))
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    for note in tables.notes(summary):
        console.print(printable(note), soft_wrap=True)
