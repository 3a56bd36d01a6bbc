"""Train on one side of a split and score on the other."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol, Split, conditions_of, in_every_condition, split
from jaxbearing.data.windows import hop_for
from jaxbearing.evaluation.metrics import Scores, score
from jaxbearing.evaluation.scikit import FittedEstimator
from jaxbearing.method import Method, ScikitMethod, require
from jaxbearing.models.output import Output
from jaxbearing.training.loop import Epoch, Progress, check_seed, prepare, train, with_epochs
from jaxbearing.training.model import Model
from jaxbearing.training.table import FeatureCache
from jaxbearing.training.targets import TARGETS, truth_of


@dataclass(frozen=True, eq=False)
class Result:
    """One run. `output` and `truth` have a row for each window of `split.test`."""

    model: Model | FittedEstimator
    split: Split
    seed: int
    history: list[Epoch]
    output: Output
    truth: np.ndarray
    scores: Scores
    branch_scores: dict[str, Scores]
    seconds: float


def evaluate(
    method: Method,
    recordings: Iterable[Recording],
    *,
    protocol: Protocol | None = None,
    condition: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Result:
    """Split by `protocol` (by default the strictest that the data allows), train, and score the test side.

    The seed draws the split, the weights and the order of the windows. Under the `condition` protocol,
    `condition` is the one to train on; `jb.compare` takes each in turn. The other options are `jb.fit`'s.
    """
    recordings = list(recordings)
    method = with_epochs(method, epochs).adapted_to(recordings)
    sides = divide(method, recordings, protocol=protocol, condition=condition, seed=seed, channels=channels)
    return train_and_score(
        method, sides, seed=seed, devices=devices, progress=progress, checkpoints=checkpoints
    )


def plan(
    recordings: Sequence[Recording], protocol: Protocol | None, seed: int, repeats: int
) -> tuple[Sequence[Recording], list[tuple[int, str | None]]]:
    """The recordings that take part in repeated runs, and each run's seed and training condition."""
    require(isinstance(repeats, int) and repeats >= 1, "repeats", repeats, "1 or more")
    for each in (seed, seed + repeats - 1):
        check_seed(each)
    if protocol != "condition":
        return recordings, [(each, None) for each in range(seed, seed + repeats)]
    runs = [(each, name) for each in range(seed, seed + repeats) for name in conditions_of(recordings)]
    return in_every_condition(recordings), list(runs)


def divide(
    method: Method,
    recordings: Sequence[Recording],
    *,
    protocol: Protocol | None,
    condition: str | None,
    seed: int,
    channels: Sequence[str] | None,
    test_hop: int | None = None,
) -> Split:
    """The method's windows on each side. `test_hop` lets several methods answer for the same windows."""
    check_seed(seed)
    fits = condition is None or protocol == "condition"
    require(fits, "condition", condition, "left out, but under the condition protocol")
    if protocol == "condition":
        recordings = in_every_condition(recordings)
    recordings, hop = prepare(method, recordings, channels)
    taught = [recording for recording in recordings if condition in (None, recording.condition)]
    return split(
        recordings,
        window=method.window,
        hop=test_hop or hop,
        train_hop=hop_for(taught, method.window, method.hop, method.recipe.min_windows),
        shares=method.recipe.shares,
        protocol=protocol,
        seed=seed,
        condition=condition,
    )


def train_and_score(
    method: Method,
    sides: Split,
    *,
    seed: int,
    devices: int | None,
    progress: Progress | None,
    shared: FeatureCache | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Result:
    started = time.perf_counter()
    model: Model | FittedEstimator
    history: list[Epoch]
    if isinstance(method, ScikitMethod):
        model, history = FittedEstimator.fit(method, sides.train, seed), []
    else:
        model, history = train(
            method,
            sides.train,
            sides.validation,
            seed=seed,
            devices=devices,
            progress=progress,
            shared=shared,
            checkpoints=checkpoints,
        )

    target, output = TARGETS[method.target], model.score(sides.test)
    truth = truth_of(target, sides.test.sources, model.classes)
    scores = score(target, output.logits, truth, model.classes)
    branches = {name: score(target, logits, truth, model.classes) for name, logits in output.branches.items()}
    return Result(model, sides, seed, history, output, truth, scores, branches, time.perf_counter() - started)
