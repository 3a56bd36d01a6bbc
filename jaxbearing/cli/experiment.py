"""Run one method on one dataset, and leave its scores, report and model in a folder."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.cli.cluster import joined
from jaxbearing.cli.errors import printable
from jaxbearing.cli.options import ExperimentOptions
from jaxbearing.cli.process import set_up
from jaxbearing.cli.selection import dataset_of, recordings_for
from jaxbearing.cli.terminal import print_tables, progress_bar
from jaxbearing.data.recording import Recording
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.holdout import Result, divide, plan, train_and_score
from jaxbearing.evaluation.summary import Record, record, summarise
from jaxbearing.method import Method, require
from jaxbearing.report import page, tables
from jaxbearing.training.loop import check_seed, settings_of, with_epochs
from jaxbearing.training.model import Model
from jaxbearing.training.parallel import choose_devices, connect, from_first_process, is_first_process
from jaxbearing.training.workspace import Claim, has_work, refuse_other_work, workspace, write_whole

CHECKPOINTS = "checkpoints"


def run(
    method: Method, options: ExperimentOptions, load: Callable[[], list[Recording]] | None = None
) -> None:
    """Start a run, or go on with it. `load` gives the recordings, where the options' dataset does not."""
    method = with_options(method, options)
    with joined(options.cluster):
        check_early(options)
        connect(choose_devices(options.devices))
        if options.out and is_first_process():
            refuse_other_work(options.out)
        _run(method, options, load() if load else recordings_for(options))


def _run(method: Method, options: ExperimentOptions, chosen: list[Recording]) -> None:
    recordings, runs = plan(chosen, options.protocol, options.seed, options.repeats)
    method, dataset = method.adapted_to(recordings), dataset_of(options)
    split = partial(divide, method, recordings, channels=options.channel or None)
    first = split(protocol=options.protocol, seed=options.seed, condition=runs[0][1])
    settings = {"dataset": dataset, "protocol": first.protocol, "repeats": options.repeats}
    settings |= settings_of(method, first.train, first.validation, options.seed, options.devices)

    with _folder(method.name, options, settings, first.train.recordings) as out:
        kept = [out / CHECKPOINTS / f"run-{index}.json" for index in range(len(runs))]
        known = from_first_process(
            {"finished": np.array(_is_finished(out)), "done": np.array([*map(Path.exists, kept)])}
        )
        if known["finished"]:
            _tell(f"This run has already finished in {out}, and is left as it is")
            return

        def result_of(index: int) -> Result:
            seed, condition = runs[index]
            sides = split(protocol=first.protocol, seed=seed, condition=condition) if index else first
            name = ", ".join(filter(None, [method.name, dataset, f"seed {seed}", condition]))
            folder = kept[index].with_suffix("")
            with progress_bar(name) as bar:
                result = train_and_score(
                    method, sides, seed=seed, devices=options.devices, progress=bar, checkpoints=folder
                )
            if is_first_process() and not known["done"][index]:
                write_whole(kept[index], json.dumps(record(result)))
                if index:  # the first is the model, and what the report shows
                    shutil.rmtree(folder)
            return result

        shown = result_of(0)
        for index in range(1, len(runs)):
            if not known["done"][index]:
                result_of(index)
        if is_first_process():
            _publish(shown, summarise([json.loads(path.read_bytes()) for path in kept], dataset), out)


@contextmanager
def _folder(
    name: str, options: ExperimentOptions, settings: Mapping[str, Any], recordings: Sequence[Recording]
) -> Iterator[Path]:
    """Without --out, it is that of the same command's unfinished run if there is one."""
    out = folder_for(name, options)
    if not is_first_process():
        yield out
        return
    if not options.out:
        claim = Claim.of(settings, recordings)
        earlier = (path for path in sorted(out.parent.glob("*")) if not claim.difference_from(Claim.on(path)))
        out = next((path for path in earlier if not _is_finished(path)), out)
    with workspace(out, settings, recordings):
        if has_work(out) and not _is_finished(out):
            _tell(f"Resuming the run in {out}")
        yield out
        if (out / CHECKPOINTS).exists():
            shutil.rmtree(out / CHECKPOINTS)


def _is_finished(out: Path) -> bool:
    return (out / "report.html").exists() or ((out / "model").exists() and not (out / CHECKPOINTS).exists())


def _publish(result: Result, summary: Record, out: Path) -> None:
    """Each output appears whole, and the report last."""
    assert isinstance(result.model, Model)
    publish_model(result.model, out)
    write_whole(out / "metrics.json", json.dumps(summary, indent=2))
    print_tables(tables.title(summary), tables.tables_of(summary), tables.notes(summary))
    write_whole(out / "report.html", page.render(summary, gather_evidence(result)))
    _tell(f"Wrote metrics.json, report.html and model/ in {out}")


def publish_model(model: Model, out: Path) -> None:
    """Unless an earlier start did. A save that is killed leaves its pieces among the checkpoints."""
    if not (out / "model").exists():
        shutil.rmtree(staged := out / CHECKPOINTS / "model", ignore_errors=True)
        model.save(staged)
        staged.rename(out / "model")


def _tell(message: str) -> None:
    if is_first_process():
        print(printable(message), file=sys.stderr)


def with_options(method: Method, options: ExperimentOptions) -> Method:
    """With --epochs and --precision in place of its recipe's."""
    method = with_epochs(method, options.epochs)
    return replace(
        method, recipe=replace(method.recipe, precision=options.precision or method.recipe.precision)
    )


def check_early(options: ExperimentOptions) -> None:
    """Set the process up, and make every cheap refusal before a download or a training run."""
    require(options.repeats >= 1, "--repeats", options.repeats, "1 or more")
    for seed in (options.seed, options.seed + options.repeats - 1):
        check_seed(seed)
    set_up(options.devices)
    choose_devices(options.devices)


def folder_for(name: str, options: ExperimentOptions) -> Path:
    stem = f"{name.lower()}-{dataset_of(options)}-{datetime.now():%Y%m%d-%H%M%S}"
    free = (
        path for at in count(1) if not (path := Path("runs", f"{stem}-{at}" if at > 1 else stem)).exists()
    )
    return options.out or next(free)
