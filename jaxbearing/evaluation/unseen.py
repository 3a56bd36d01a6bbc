"""Scores of any method on the unseen-bearing benchmark: a yes or no for each fault type, second by second."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np
from sklearn.metrics import roc_auc_score

from jaxbearing.data.windows import Windows, common_channels, length_of, sample_rate_of
from jaxbearing.evaluation.metrics import score
from jaxbearing.evaluation.scikit import as_rows, fit_estimators, logits_of
from jaxbearing.evaluation.summary import HEADLINE
from jaxbearing.evaluation.unseen_splits import BearingSplit, Benchmark
from jaxbearing.method import Method, ScikitMethod
from jaxbearing.methods.envelope import FaultLineMethod
from jaxbearing.training.loop import Progress, prepare, train, train_on
from jaxbearing.training.model import Model
from jaxbearing.training.table import FeatureTable
from jaxbearing.training.targets import TARGETS, truth_of

TARGET = TARGETS["faults"]
# A method with short windows learns from about this many, and answers for a second from at most that many.
TRAINING_WINDOWS, PIECES = 4000, 24

Answers = Iterator[tuple[Model | None, np.ndarray]]  # for each split, with the logits of its test seconds


def score_unseen(
    method: Method,
    benchmark: Benchmark,
    splits: Sequence[BearingSplit],
    *,
    seed: int = 0,
    devices: int | None = None,
    progress: Progress | None = None,
) -> tuple[dict[str, Any], Model | None]:
    """The scores over the splits, and the first split's model if the method makes one.

    Seeds count up from one split to the next. Every method reads the vibration alone.
    """
    started, report = time.perf_counter(), progress or (lambda *_: None)
    report(0, len(splits), "features")
    recordings = [signal.recording for signal in benchmark.signals]
    second = round(min(map(sample_rate_of, recordings)))
    method = replace(method, target="faults")
    # Refuses a recording that is shorter than a second.
    recordings, _ = prepare(replace(method, window=second), recordings, common_channels(recordings, 1))
    seconds = Windows.cut(recordings, second, second)
    if isinstance(method, FaultLineMethod):
        method = replace(method, window=second, hop=second, turns=None)
        answers = _from_one_table(method, seconds, splits, seed, devices)
    else:
        answers = _from_short_windows(method, seconds, splits, seed, devices, report)

    classes, first, runs, said = TARGET.classes(recordings), None, [], defaultdict(list)
    for index, (split, (model, logits)) in enumerate(zip(splits, answers, strict=True)):
        tested = seconds[split.test[seconds.owners]].sources
        if model and not index:
            first = model.acquainted_with(_cut(seconds[split.train[seconds.owners]], method.window)[0])
        runs.append({"seed": seed + index, **_run(split, logits, truth_of(TARGET, tested, classes), classes)})
        for recording, probabilities in zip(tested, TARGET.probabilities(logits), strict=True):
            said[str(recording.bearing), recording.faults].append(probabilities)
        report(index + 1, len(splits), f"split {index + 1}/{len(splits)}")

    bearings = [
        {"bearing": bearing, "faults": faults, "probabilities": _named(classes, np.mean(rows, axis=0))}
        for (bearing, faults), rows in sorted(said.items(), key=lambda item: item[0][::-1])
    ]
    facts = {"settings": msgspec.to_builtins(method), "seconds": time.perf_counter() - started}
    return {**means_of(runs), **facts, "held_out": bearings, "runs": runs}, first


def means_of(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    faults = list(runs[0]["auroc"])
    return {
        "splits": len(runs),
        **{name: float(np.mean([run[name] for run in runs])) for name in HEADLINE},
        "macro_auroc_std": float(np.std([run["macro_auroc"] for run in runs], ddof=1)) if runs[1:] else None,
        "auroc": _named(faults, np.mean([list(run["auroc"].values()) for run in runs], axis=0)),
    }


def summarise_unseen(dataset: str, benchmark: Benchmark, scores: dict[str, Any]) -> dict[str, Any]:
    """The first method's scores at the top level, and the others' under `baselines`."""
    (name, first), *others = scores.items()
    fewest = min(each["splits"] for each in scores.values())
    return {
        "method": name,
        "dataset": dataset,
        "simulated": any(signal.recording.simulated for signal in benchmark.signals),
        "protocol": "bearing",
        "train_and_test_share": [],
        "bearings": sum(map(len, benchmark.groups.values())),
        "signals": len(benchmark.signals),
        **first,
        "baselines": dict(others),
        "on_common_splits": {name: means_of(each["runs"][:fewest]) for name, each in scores.items()},
    }


def _from_one_table(
    method: Method, seconds: Windows, splits: Sequence[BearingSplit], seed: int, devices: int | None
) -> Answers:
    """A window's features owe nothing to any other window, so they are computed once for all splits."""
    table = FeatureTable.for_any_split(method, seconds, seed)
    for each, split in enumerate(splits, seed):
        taught, tested = table[split.train[seconds.owners]], table[split.test[seconds.owners]]
        features = tested.read(tested.rows[:, 0])
        if isinstance(method, ScikitMethod):
            truth = truth_of(TARGET, taught.windows.sources, TARGET.classes(seconds.recordings))
            estimators = fit_estimators(method, as_rows(taught.read(taught.rows[:, 0])), truth, each)
            yield None, logits_of(method, estimators, as_rows(features))
        else:
            model = train_on(method, taught, taught[:0], seed=each, devices=devices)[0]
            yield model, np.asarray(model.forward(model.scaling.standardise(features)).logits)


def _from_short_windows(
    method: Method,
    seconds: Windows,
    splits: Sequence[BearingSplit],
    seed: int,
    devices: int | None,
    report: Progress,
) -> Answers:
    """A second's answer is the mean of the logits of the method's own windows in it."""
    for index, split in enumerate(splits):

        def within_split(done: int, total: int, status: str, index: int = index) -> None:
            report(index * total + done, len(splits) * total, f"split {index + 1}/{len(splits)}, {status}")

        spans = [(0, length_of(r) * kept) for r, kept in zip(seconds.recordings, split.train, strict=True)]
        hop = max(1, sum(stop for _, stop in spans) // TRAINING_WINDOWS)
        taught = Windows.cut(seconds.recordings, method.window, hop, spans)
        model = train(method, taught, taught[:0], seed=seed + index, devices=devices, progress=within_split)[
            0
        ]
        pieces, count = _cut(seconds[split.test[seconds.owners]], method.window)
        logits = np.asarray(model.score(pieces).logits)
        yield model, logits.reshape(-1, count, logits.shape[1]).mean(axis=1)


def _cut(seconds: Windows, size: int) -> tuple[Windows, int]:
    """Windows of `size`, spread evenly over each second; and how many each second has."""
    offsets = np.linspace(0, seconds.size - size, min(PIECES, seconds.size // size)).astype(int)
    starts = (seconds.starts[:, None] + offsets).ravel()
    return Windows(seconds.recordings, seconds.owners.repeat(len(offsets)), starts, size), len(offsets)


def _run(split: BearingSplit, logits: np.ndarray, truth: np.ndarray, classes: tuple[str, ...]) -> dict:
    return {
        "test_bearings": split.test_bearings,
        "healthy_in_training": split.healthy_in_training,
        **asdict(score(TARGET, logits, truth, classes)),
        "auroc": _named(classes, np.array(list(map(roc_auc_score, truth.T, logits.T)))),
    }


def _named(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))
