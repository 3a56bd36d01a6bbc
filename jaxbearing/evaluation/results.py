"""The scores of runs and their means. Written as JSON, a `Summary` is `metrics.json`."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from jaxbearing.data.splits import Outcome
from jaxbearing.data.windows import sample_rate_of
from jaxbearing.evaluation.evidence import ClassView
from jaxbearing.evaluation.holdout import Result
from jaxbearing.evaluation.metrics import Headline, Scores, mean_headline
from jaxbearing.evaluation.shortcuts import shortcuts
from jaxbearing.evaluation.stress import Noise, SensorFailure, Stress, stressed
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, settings_of
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.targets import TARGETS
from jaxbearing.training.review import Epoch, best_epoch
from jaxbearing.training.table import copies_of
from jaxbearing.version import VERSION


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What the repeats of a run share.

    Attributes:
        settings: The method's, with the values that the first run used where those follow from the data.
        parameters: The number of trainable weights, where the model is a network.
        version: Of the jaxbearing that made the run. Releases up to 0.3.0 did not record it.
    """

    method: str
    simulated: bool
    protocol: Outcome
    classes: list[str]
    channels: list[str]
    sample_rate: float
    settings: dict[str, Any]
    device: str
    parameters: int | None = None
    version: str | None = None


@dataclass(frozen=True)
class WindowCounts:
    train: int
    validation: int
    test: int


@dataclass(frozen=True, kw_only=True)
class RunScores(Scores):
    """One seed's scores.

    Attributes:
        trained_on: The load or speed of the training set, under the `condition` protocol.
        tested_on: The accuracy at each of the other loads or speeds.
        stressed: The accuracy under each stress, by the stress's name.
    """

    seed: int
    branches: dict[str, Scores]
    train_and_test_share: list[str]
    shortcuts: list[str]
    windows: WindowCounts
    history: list[Epoch]
    seconds: float
    trained_on: str | UnsetType = UNSET
    tested_on: dict[str, float] = field(default_factory=dict)
    stressed: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """All that is kept of a finished run."""

    setting: Setting
    run: RunScores
    view: ClassView | UnsetType = UNSET


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The mean over the runs, and the standard deviation between seeds if there are several."""

    accuracy: float
    accuracy_std: float | None


@dataclass(frozen=True, kw_only=True)
class MeanScores(Accuracy, Headline):
    precision_std: float | None = None
    recall_std: float | None = None
    f1_std: float | None = None
    macro_auroc_std: float | None = None


@dataclass(frozen=True, kw_only=True)
class Summary(MeanScores, Setting):
    """A method's scores over its runs.

    Attributes:
        stressed: By the name of each of the `noises` and `sensor_failures`.
        conditions: By the load or speed trained on, and then by the one tested on.
        view: Of the first run.
        published: The accuracy that a paper reports for this method and data.
        command: The command line that made these results, if one did.
    """

    train_and_test_share: list[str]
    branches: dict[str, MeanScores]
    noises: list[Noise] = field(default_factory=list)
    sensor_failures: list[SensorFailure] = field(default_factory=list)
    stressed: dict[str, Accuracy]
    conditions: dict[str, dict[str, Accuracy]]
    runs: list[RunScores]
    dataset: str | UnsetType = UNSET
    view: ClassView | UnsetType = UNSET
    published: float | UnsetType = UNSET
    command: str | None = None

    @property
    def seeds(self) -> int:
        return len({run.seed for run in self.runs})

    @property
    def epochs(self) -> int | None:
        """None for a method without a network."""
        return len(self.runs[0].history) or None

    @property
    def validation(self) -> Accuracy | None:
        """That of the epoch whose weights each run kept, where there is a validation set."""
        stops_early = self.settings["recipe"].get("patience")
        kept = [
            run.history[best_epoch(run.history) - 1 if stops_early else -1]
            for run in self.runs
            if run.history
        ]
        found = [epoch.validation_accuracy for epoch in kept if epoch.validation_accuracy is not None]
        return _over_seeds(self.runs, found) if len(found) == len(self.runs) else None

    def under(self, stresses: Sequence[Stress]) -> Self:
        """The summary with the accuracies under these stresses alone."""
        known = [stress for stress in stresses if stress.name in self.stressed]
        return replace(
            self,
            noises=[stress for stress in known if isinstance(stress, Noise)],
            sensor_failures=[stress for stress in known if isinstance(stress, SensorFailure)],
            stressed={stress.name: self.stressed[stress.name] for stress in known},
        )


@dataclass(frozen=True)
class PaperSetup:
    """How a paper made its tables, where it says so. Both papers test on random windows."""

    epochs: int
    seeds: int | None = None


@dataclass(frozen=True)
class StudyScores:
    """`shows` names the figures that the study adds to the usual ones."""

    title: str
    shows: str | None
    rows: dict[str, Summary]
    paper: PaperSetup | None = None


@dataclass(frozen=True, kw_only=True)
class Studies(Headline):
    """The studies of one folder. The scores at the top level are those of the first study's first method."""

    dataset: str
    method: str
    simulated: bool
    protocol: Outcome
    studies: dict[str, StudyScores]

    @classmethod
    def of(cls, dataset: str, studies: dict[str, StudyScores]) -> Self:
        lead = next(iter(next(iter(studies.values())).rows.values()))
        facts: dict[str, Any] = {name: getattr(lead, name) for name in ("method", "simulated", "protocol")}
        return cls(**vars(mean_headline([lead])), **facts, dataset=dataset, studies=studies)


def to_json(results: Any, indent: int | None = None) -> str:
    """Python's own encoder keeps a NaN, which is the AUROC of a class that the test set lacks."""
    return json.dumps(msgspec.to_builtins(results, enc_hook=str), indent=indent)


def plain(results: Any) -> Any:
    """As dictionaries and lists, exactly as they read back from a file."""
    return json.loads(to_json(results))


def record(result: Result, stresses: Sequence[Stress] = ()) -> Record:
    """Score the run under each stress too, and keep what a report needs."""
    split, model = result.split, result.model
    method, first = model.method, split.train.sources[0]

    def is_right(logits: Any) -> np.ndarray:
        return np.all(TARGETS[method.target].decide(logits) == result.truth, axis=1)

    def accuracy_under(stress: Stress) -> float:
        return float(is_right(model.score(stressed(split.test, stress, result.seed)).logits).mean())

    by_condition = split.protocol == "condition"
    conditions, right = (
        np.array([each.condition for each in split.test.sources]),
        is_right(result.output.logits),
    )
    tested_on = dict.fromkeys(conditions.tolist()) if by_condition else {}
    run = RunScores(
        **vars(result.scores),
        seed=result.seed,
        branches=result.branch_scores,
        train_and_test_share=split.shared,
        shortcuts=shortcuts(split),
        windows=WindowCounts(len(split.train), len(split.validation), len(split.test)),
        history=result.history,
        seconds=result.seconds,
        trained_on=str(first.condition) if by_condition else UNSET,
        tested_on={name: float(right[conditions == name].mean()) for name in tested_on},
        stressed={stress.name: accuracy_under(stress) for stress in stresses},
    )
    setting = Setting(
        method=method.name,
        simulated=any(recording.simulated for recording in split.train.recordings),
        protocol=split.protocol,
        classes=list(model.classes),
        channels=list(first.channels),
        sample_rate=sample_rate_of(first),
        settings=settings_of(_as_used(result)),
        device=jax.local_devices()[0].device_kind,
        parameters=model.parameter_count if isinstance(model, Model) else None,
        version=VERSION,
    )
    return Record(setting, run)


def _as_used(result: Result) -> Method:
    """Scarce data gets a shorter hop than the method's, and plentiful data fewer augmented copies."""
    method, split = result.model.method.in_full(), result.split
    return replace(method, hop=split.hop, recipe=Recipe(draws=copies_of(method, split.train)))


def summarise(records: Sequence[Record], stresses: Sequence[Stress] = ()) -> Summary:
    runs, first = [each.run for each in records], records[0]
    trained_on = defaultdict(list)
    for run in runs:
        if run.trained_on is not UNSET:
            trained_on[run.trained_on].append(run)
    summary = Summary(
        **vars(first.setting),
        **vars(_mean_scores(runs, runs)),
        train_and_test_share=list(
            dict.fromkeys(shared for run in runs for shared in run.train_and_test_share)
        ),
        branches={
            name: _mean_scores(runs, [run.branches[name] for run in runs]) for name in first.run.branches
        },
        stressed=_accuracies(runs, lambda run: run.stressed),
        conditions={name: _accuracies(own, lambda run: run.tested_on) for name, own in trained_on.items()},
        runs=runs,
        view=first.view,
    )
    return summary.under(stresses)


def _over_seeds(runs: Sequence[RunScores], accuracies: Sequence[float]) -> Accuracy:
    """A seed may have a run for each condition. Those are averaged first."""
    by_seed = defaultdict(list)
    for run, accuracy in zip(runs, accuracies, strict=True):
        by_seed[run.seed].append(accuracy)
    means = [np.mean(each) for each in by_seed.values()]
    deviation = float(np.std(means, ddof=1)) if len(means) > 1 else None
    return Accuracy(accuracy=float(np.mean(means)), accuracy_std=deviation)


def _mean_scores(runs: Sequence[RunScores], scores: Sequence[Scores]) -> MeanScores:
    means = vars(mean_headline(scores))
    deviations: dict[str, Any] = {
        f"{name}_std": _over_seeds(runs, [getattr(each, name) for each in scores]).accuracy_std
        for name in means
    }
    return MeanScores(**means, **deviations)


def _accuracies(
    runs: Sequence[RunScores], part: Callable[[RunScores], dict[str, float]]
) -> dict[str, Accuracy]:
    return {name: _over_seeds(runs, [part(run)[name] for run in runs]) for name in part(runs[0])}
