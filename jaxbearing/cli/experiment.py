"""Run one method on one dataset, and leave its scores, report and model in a folder."""

import json
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from jaxbearing.cli.errors import printable
from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.cli.process import set_up
from jaxbearing.cli.selection import dataset_of, recordings_for
from jaxbearing.cli.terminal import print_tables, progress_bar
from jaxbearing.data.recording import Recording
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.holdout import evaluate, plan
from jaxbearing.evaluation.summary import record, summarise
from jaxbearing.method import Method, require
from jaxbearing.report import page, tables
from jaxbearing.training.loop import check_seed, with_epochs
from jaxbearing.training.parallel import choose_devices
from jaxbearing.training.storage import claim_empty_folder


def run(
    method: Method, options: ExperimentOptions, load: Callable[[], list[Recording]] | None = None
) -> None:
    """`load` gives the recordings, where the options' dataset does not."""
    method = with_epochs(method, options.epochs)
    check_early(options)
    dataset, out = dataset_of(options), folder_for(method.name, options)
    if out.exists():
        claim_empty_folder(out)
    chosen = load() if load else recordings_for(options)
    recordings, runs = plan(chosen, options.protocol, options.seed, options.repeats)
    claim_empty_folder(out)

    first, records = None, []
    for seed, condition in runs:
        with progress_bar(", ".join(filter(None, [method.name, dataset, f"seed {seed}", condition]))) as bar:
            result = evaluate(
                method,
                recordings,
                protocol=first.split.protocol if first else options.protocol,
                condition=condition,
                seed=seed,
                devices=options.devices,
                channels=options.channel or None,
                progress=bar,
            )
        if not first:
            first = result
            first.model.save(out / "model")
        records.append(record(result))

    assert first
    summary = summarise(records, dataset)
    write_new(out / "metrics.json", json.dumps(summary, indent=2))
    print_tables(tables.title(summary), tables.tables_of(summary), tables.notes(summary))
    write_new(out / "report.html", page.render(summary, gather_evidence(first)))
    print(f"Wrote metrics.json, report.html and model/ in {printable(str(out))}", file=sys.stderr)


def check_early(options: ExperimentOptions) -> None:
    """Set the process up, and make every cheap refusal before a download or a training run."""
    require(options.repeats >= 1, "--repeats", options.repeats, "1 or more")
    for seed in (options.seed, options.seed + options.repeats - 1):
        check_seed(seed)
    set_up(options.devices)
    choose_devices(options.devices)


def folder_for(name: str, options: ExperimentOptions) -> Path:
    return options.out or Path("runs", f"{name.lower()}-{dataset_of(options)}-{datetime.now():%Y%m%d-%H%M%S}")


def write_new(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
