"""The unseen-bearing study's command. Parsing it imports no JAX, so `--help` is quick."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from jaxbearing.cli.errors import option_errors, printable, user_errors
from jaxbearing.cli.options import ExperimentOptions

if TYPE_CHECKING:
    from jaxbearing.method import Method

Methods = Callable[[], Sequence["Method"]]


@dataclass(frozen=True)
class UnseenOptions:
    dataset: Literal["simulated", "cwru", "paderborn", "ottawa"] = "simulated"
    """Whose bearings to hold out."""
    source: Path | None = None
    """A folder with the dataset's files, in place of a download."""
    repeats: int = 100
    """Splits. On CWRU each draw of test bearings gives two."""
    deep: int = 0
    """Also score WDCNN, MFFD and MTSF-FM, on this many of the splits. Each takes minutes on a CPU."""
    epochs: int | None = None
    """For every network. By default each one's own."""
    seed: int = 0
    """Draws the splits, the weights and the order of the windows."""
    devices: int | None = None
    """How many to train on. By default every GPU; a CPU can be split into as many as it has cores."""
    out: Path | None = None
    """A new or empty folder for metrics.json, report.html and model/. By default a new one under runs/."""


def unseen_main(
    plain: Methods, deep: Methods, description: str | None, arguments: Sequence[str] | None = None
) -> None:
    """The first of the `plain` methods gives the top-level scores and the saved model."""
    with user_errors():
        with option_errors():
            options = tyro.cli(UnseenOptions, description=description, args=arguments)
        _run(plain, deep, options)


def _run(plain: Methods, deep: Methods, options: UnseenOptions) -> None:
    from jaxbearing.cli.experiment import check_early, folder_for, write_new
    from jaxbearing.cli.terminal import print_tables, progress_bar
    from jaxbearing.evaluation.unseen import score_unseen, summarise_unseen
    from jaxbearing.evaluation.unseen_splits import Benchmark
    from jaxbearing.method import require
    from jaxbearing.report import unseen as report
    from jaxbearing.training.loop import with_epochs
    from jaxbearing.training.storage import claim_empty_folder

    shared = ExperimentOptions(**{name: value for name, value in vars(options).items() if name != "deep"})
    check_early(shared)
    require(0 <= options.deep <= options.repeats, "--deep", options.deep, f"from 0 to {options.repeats}")
    jobs = [
        (with_epochs(method, options.epochs), count)
        for methods, count in ((plain, options.repeats), (deep, options.deep))
        for method in (methods() if count else ())
    ]
    out = folder_for("unseen", shared)
    if out.exists():
        claim_empty_folder(out)
    benchmark = Benchmark.load(options.dataset, options.source)
    splits = benchmark.splits(options.repeats, options.seed)
    claim_empty_folder(out)

    outcomes = {}
    for method, count in jobs:
        with progress_bar(f"{method.name}, {options.dataset}") as bar:
            outcomes[method.name] = outcome = score_unseen(
                method, benchmark, splits[:count], seed=options.seed, devices=options.devices, progress=bar
            )
        if outcome.model and len(outcomes) == 1:
            outcome.model.save(out / "model")

    summary = summarise_unseen(options.dataset, benchmark, outcomes)
    write_new(out / "metrics.json", json.dumps(summary, indent=2))
    print_tables(report.title(summary), report.tables_of(summary), report.notes(summary))
    write_new(out / "report.html", report.render(summary))
    print(f"Wrote metrics.json, report.html and model/ in {printable(str(out))}", file=sys.stderr)
