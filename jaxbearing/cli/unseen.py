"""The unseen-bearing study's command. Parsing it imports no JAX, so `--help` is quick."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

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
    """For metrics.json, report.html and model/: a new folder (by default under runs/), or a stopped run's."""


def unseen_main(
    plain: Methods, deep: Methods, description: str | None, arguments: Sequence[str] | None = None
) -> None:
    """The first of the `plain` methods gives the top-level scores and the saved model."""
    with user_errors():
        with option_errors():
            options = tyro.cli(UnseenOptions, description=description, args=arguments)
        _run(plain, deep, options)


def _run(plain: Methods, deep: Methods, options: UnseenOptions) -> None:
    from jaxbearing.cli.experiment import CHECKPOINTS, check_early, folder_for, publish_model
    from jaxbearing.cli.terminal import print_tables, progress_bar
    from jaxbearing.evaluation.unseen import score_unseen, summarise_unseen
    from jaxbearing.evaluation.unseen_splits import Benchmark
    from jaxbearing.method import require
    from jaxbearing.report import unseen as report
    from jaxbearing.training.loop import with_epochs
    from jaxbearing.training.workspace import refuse_other_work, workspace, write_whole

    shared = ExperimentOptions(**{name: value for name, value in vars(options).items() if name != "deep"})
    check_early(shared)
    require(0 <= options.deep <= options.repeats, "--deep", options.deep, f"from 0 to {options.repeats}")
    jobs = [
        (with_epochs(method, options.epochs), count)
        for methods, count in ((plain, options.repeats), (deep, options.deep))
        for method in (methods() if count else ())
    ]
    refuse_other_work(out := folder_for("unseen", shared))
    benchmark = Benchmark.load(options.dataset, options.source)
    splits = benchmark.splits(options.repeats, options.seed)
    settings: dict[str, Any] = {"dataset": options.dataset, "seed": options.seed, "devices": options.devices}
    settings |= {method.name: {"splits": count, "settings": method} for method, count in jobs}

    with workspace(out, settings, [signal.recording for signal in benchmark.signals]):
        if (out / "report.html").exists():
            print(printable(f"This run has already finished in {out}, and is left as it is"), file=sys.stderr)
            return
        (kept := out / CHECKPOINTS).mkdir(exist_ok=True)
        paths = {method.name: kept / f"{index}.json" for index, (method, _) in enumerate(jobs)}
        for method, count in (job for job in jobs if not paths[job[0].name].exists()):
            with progress_bar(f"{method.name}, {options.dataset}") as bar:
                scores, model = score_unseen(
                    method,
                    benchmark,
                    splits[:count],
                    seed=options.seed,
                    devices=options.devices,
                    progress=bar,
                )
            if model:
                publish_model(model, out)
            write_whole(paths[method.name], json.dumps(scores))

        each = {name: json.loads(path.read_bytes()) for name, path in paths.items()}
        summary = summarise_unseen(options.dataset, benchmark, each)
        write_whole(out / "metrics.json", json.dumps(summary, indent=2))
        print_tables(report.title(summary), report.tables_of(summary), report.notes(summary))
        write_whole(out / "report.html", report.render(summary))
        shutil.rmtree(kept)
    print(f"Wrote metrics.json, report.html and model/ in {printable(str(out))}", file=sys.stderr)
