"""Scores on the unseen-bearing benchmark, where each second gets a yes or no for each fault type."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from jaxbearing.data.windows import Windows
from jaxbearing.evaluation.metrics import Headline, Scores, mean_headline, score
from jaxbearing.evaluation.results import plain
from jaxbearing.evaluation.unseen_splits import BearingSplit, Benchmark
from jaxbearing.methods.base import Method
from jaxbearing.methods.targets import TARGETS, truth_of

TARGET = TARGETS["faults"]


@dataclass(frozen=True, kw_only=True)
class SplitScores(Scores):
    seed: int
    test_bearings: tuple[str, ...]
    healthy_in_training: str | None
    auroc: dict[str, float]


@dataclass(frozen=True)
class HeldOut:
    """The mean probability of each fault over the `windows` in which a bearing was tested."""

    bearing: str
    faults: tuple[str, ...]
    probabilities: dict[str, float]
    windows: int = 1


@dataclass(frozen=True)
class SplitRecord:
    """All that is kept of one method's run on one split."""

    scores: SplitScores
    held_out: list[HeldOut]
    seconds: float


@dataclass(frozen=True, kw_only=True)
class MeanOverSplits(Headline):
    splits: int
    macro_auroc_std: float | None
    auroc: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class MethodScores(MeanOverSplits):
    settings: dict[str, Any]
    seconds: float
    held_out: list[HeldOut]
    runs: list[SplitScores]


@dataclass(frozen=True, kw_only=True)
class UnseenSummary(MethodScores):
    """The first method's scores at the top level, and the others' under `baselines`."""

    method: str
    dataset: str
    simulated: bool
    protocol: str = "bearing"
    train_and_test_share: tuple[str, ...] = ()
    bearings: int
    signals: int
    baselines: dict[str, MethodScores]
    on_common_splits: dict[str, MeanOverSplits]


def split_record(
    split: BearingSplit, seed: int, tested: Windows, logits: np.ndarray, seconds: float
) -> SplitRecord:
    classes = TARGET.classes(tested.recordings)
    truth = truth_of(TARGET, tested.sources, classes)
    scores = SplitScores(
        **vars(score(TARGET, logits, truth, classes)),
        seed=seed,
        test_bearings=split.test_bearings,
        healthy_in_training=split.healthy_in_training,
        auroc=_named(classes, np.array(list(map(roc_auc_score, truth.T, logits.T)))),
    )
    answers = zip(tested.sources, TARGET.probabilities(logits), strict=True)
    each = [
        HeldOut(str(source.bearing), source.faults or (), _named(classes, row)) for source, row in answers
    ]
    return SplitRecord(scores, _by_bearing(each), seconds)


def summarise_unseen(
    dataset: str, benchmark: Benchmark, records: Mapping[Method, Sequence[SplitRecord]]
) -> UnseenSummary:
    scores = {method.name: _method_scores(method, own) for method, own in records.items()}
    (name, first), *others = scores.items()
    fewest = min(each.splits for each in scores.values())
    return UnseenSummary(
        **vars(first),
        method=name,
        dataset=dataset,
        simulated=any(signal.recording.simulated for signal in benchmark.signals),
        bearings=sum(map(len, benchmark.groups.values())),
        signals=len(benchmark.signals),
        baselines=dict(others),
        on_common_splits={name: _mean_over(each.runs[:fewest]) for name, each in scores.items()},
    )


def _method_scores(method: Method, records: Sequence[SplitRecord]) -> MethodScores:
    runs = [record.scores for record in records]
    return MethodScores(
        **vars(_mean_over(runs)),
        settings=plain(method),
        seconds=sum(record.seconds for record in records),
        held_out=_by_bearing([each for record in records for each in record.held_out]),
        runs=runs,
    )


def _mean_over(runs: Sequence[SplitScores]) -> MeanOverSplits:
    return MeanOverSplits(
        **vars(mean_headline(runs)),
        splits=len(runs),
        macro_auroc_std=float(np.std([run.macro_auroc for run in runs], ddof=1)) if runs[1:] else None,
        auroc=_named(list(runs[0].auroc), np.mean([list(run.auroc.values()) for run in runs], axis=0)),
    )


def _by_bearing(answers: Sequence[HeldOut]) -> list[HeldOut]:
    """One weighted mean for each bearing in each of its states, ordered by fault."""
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.faults, answer.bearing].append(answer)
    means = []
    for (faults, bearing), group in sorted(groups.items()):
        counts = [each.windows for each in group]
        mean = np.average([list(each.probabilities.values()) for each in group], axis=0, weights=counts)
        means.append(HeldOut(bearing, faults, _named(list(group[0].probabilities), mean), sum(counts)))
    return means


def _named(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))
