"""`jb.run_unseen_bearings`: methods scored on bearings that they have never seen, a second at a time."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxbearing.data.windows import Windows, common_channels, length_of, sample_rate_of
from jaxbearing.errors import require
from jaxbearing.evaluation.unseen_results import SplitRecord, UnseenSummary, split_record, summarise_unseen
from jaxbearing.evaluation.unseen_splits import BearingSplit, Benchmark
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, settings_of
from jaxbearing.methods.envelope import FaultLineMethod
from jaxbearing.report import unseen as report
from jaxbearing.runs import migration
from jaxbearing.runs.feature_cache import FeatureCache
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.logs import Log
from jaxbearing.runs.publishing import Outputs, Results, run_job
from jaxbearing.runs.run import Run
from jaxbearing.runs.runner import run_all
from jaxbearing.runs.schedule import devices_for_each
from jaxbearing.runs.setup import Setup
from jaxbearing.runs.training import Training, table_devices
from jaxbearing.training.loop import OnEpoch, Progress
from jaxbearing.training.preparation import prepare
from jaxbearing.training.scikit import FittedEstimator
from jaxbearing.training.table import FeatureTable
from jaxbearing.version import VERSION

# A method with short windows learns from about this many, and answers for a second from at most that many.
TRAINING_WINDOWS, PIECES = 4000, 24


def run_unseen_bearings(methods: Mapping[Method, int], setup: Setup) -> Results[UnseenSummary]:
    """Score each method on the unseen-bearing benchmark, and save `metrics.json`, `report.html` and `model/`.

    Every method reads the vibration alone. Seeds count up from one split to the next.

    Args:
        methods: How many splits to score each on. The first method gives the top-level scores and the model.
        setup: Its dataset, source, epochs, precision, seed, devices and folder apply.
    """
    counts = {setup.applied_to(method): count for method, count in methods.items() if count}
    names = [method.name for method in counts]
    require(0 < len(set(names)) == len(counts), "methods", names, "one or more, each with a name of its own")
    benchmark = Benchmark.load(setup.dataset_name, setup.source)
    splits = benchmark.splits(max(counts.values()), setup.seed)
    recordings = [signal.recording for signal in benchmark.signals]
    second = round(min(map(sample_rate_of, recordings)))
    # This refuses a recording that is shorter than a second.
    reader = replace(next(iter(counts)), target="faults", window=second)
    seconds = Windows.cut(prepare(reader, recordings, common_channels(recordings, 1))[0], second, second)
    by_method = [list(_runs_of(method, seconds, splits[:count], setup)) for method, count in counts.items()]

    def work(folder: Path, logs: Sequence[Log]) -> Outputs[UnseenSummary]:
        first, *others = (run for runs in by_method for run in runs)
        every = [replace(first, is_shown=True), *others]
        earlier = migration.split_records(folder)
        records, (model,) = run_all(every, folder, setup.progress, earlier, logs, setup.workers)
        in_order = iter(records)
        grouped = {runs[0].training.method: [next(in_order) for _ in runs] for runs in by_method}
        summary = summarise_unseen(setup.dataset_name, benchmark, grouped)
        summary = replace(summary, version=VERSION, command=setup.command)
        if isinstance(model, Model):
            model = model.fit_novelty(
                _pieces(seconds[first.split.train[seconds.owners]], model.method.window)
            )
        return Outputs(summary, model, partial(report.render, summary))

    settings: dict[str, Any] = {"dataset": setup.dataset_name, "seed": setup.seed, "devices": setup.devices}
    settings |= {
        method.name: {"splits": count, "settings": settings_of(method)} for method, count in counts.items()
    }
    code = [part for runs in by_method for part in runs[0].training.identity.code]
    summary, folder = run_job("unseen", Identity.of(settings, recordings, code), setup, work, UnseenSummary)
    return Results(summary, folder, report.section(summary))


@dataclass(frozen=True, eq=False, kw_only=True)
class SplitRun(Run[SplitRecord, Model | FittedEstimator]):
    """A `table_seed` means that the features of all `seconds` are computed once, for every split."""

    record_type: ClassVar[type] = SplitRecord

    split: BearingSplit
    seconds: Windows
    table_seed: int | None

    def scoring(self) -> dict[str, Any]:
        return {"test_sha256": self.seconds[self.split.test[self.seconds.owners]].fingerprint()}

    def execute(
        self, checkpoints: Path | None, progress: Progress, cache: FeatureCache, on_epoch: OnEpoch | None
    ) -> tuple[SplitRecord, Model | FittedEstimator]:
        started, is_tested = time.perf_counter(), self.split.test[self.seconds.owners]
        tested, train = (
            self.seconds[is_tested],
            partial(self.training.run, keep_last=self.is_shown, on_epoch=on_epoch),
        )
        if self.table_seed is not None:
            method = self.training.method
            devices = table_devices(method, self.training.devices)
            compute = partial(FeatureTable.for_any_split, method, self.seconds, self.table_seed, devices)
            table = cache.get((method, devices), compute)
            model, _ = train(
                checkpoints, progress, lambda _: (table[self.split.train[self.seconds.owners]], table[:0])
            )
            test = table[is_tested]
            logits = (
                test.outputs(model) if isinstance(model, Model) else model.classify(test.on_host())
            ).logits
        else:
            # A second's answer is the mean of the logits of the method's own windows in it.
            model, _ = train(checkpoints, progress)
            each = model.score(_pieces(tested, model.method.window)).logits
            logits = each.reshape(len(tested), -1, each.shape[1]).mean(axis=1)
        seconds = time.perf_counter() - started
        return split_record(self.split, self.training.seed, tested, np.asarray(logits), seconds), model


def _runs_of(
    method: Method, seconds: Windows, splits: Sequence[BearingSplit], setup: Setup
) -> Iterator[SplitRun]:
    method, table_seed = replace(method, target="faults"), None
    devices = devices_for_each(setup.devices, len(splits), setup.out)
    if isinstance(method, FaultLineMethod):  # A window's features owe nothing to any other window.
        method = replace(method, window=seconds.size, hop=seconds.size, turns=None)
        method = method.adapted_to(seconds.recordings)
        table_seed = setup.seed
    for index, split in enumerate(splits):
        is_trained_on = split.train[seconds.owners]
        windows = _short_windows(method, seconds, split) if table_seed is None else seconds[is_trained_on]
        training = Training(method, windows, windows[:0], setup.seed + index, devices)
        label = f"{method.name}, split {index + 1} of {len(splits)}"
        yield SplitRun(label=label, training=training, split=split, seconds=seconds, table_seed=table_seed)


def _short_windows(method: Method, seconds: Windows, split: BearingSplit) -> Windows:
    spans = [(0, length_of(each) * kept) for each, kept in zip(seconds.recordings, split.train, strict=True)]
    hop = max(1, sum(stop for _, stop in spans) // TRAINING_WINDOWS)
    return Windows.cut(seconds.recordings, method.window, hop, spans)


def _pieces(seconds: Windows, size: int) -> Windows:
    """Windows of `size`, spread evenly over each second, and as many in each."""
    offsets = np.linspace(0, seconds.size - size, min(PIECES, seconds.size // size)).astype(int)
    starts = (seconds.starts[:, None] + offsets).ravel()
    return Windows(seconds.recordings, seconds.owners.repeat(len(offsets)), starts, size)
