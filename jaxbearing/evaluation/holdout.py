"""Dividing recordings into a training and a test set, and scoring a model on the second."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import VALIDATION, Protocol, Split, split
from jaxbearing.data.windows import Windows, hop_for, length_of
from jaxbearing.errors import DataError
from jaxbearing.evaluation.metrics import Scores, score
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.methods.targets import TARGETS, truth_of
from jaxbearing.models.output import Output
from jaxbearing.training.preparation import prepare
from jaxbearing.training.review import Epoch
from jaxbearing.training.scikit import FittedEstimator
from tfds_builders.messages import listing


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


def divide(
    method: Method,
    prepared: Sequence[Recording],
    hop: int,
    *,
    protocol: Protocol | None = None,
    condition: str | None = None,
    seed: int = 0,
) -> Split:
    """The method's windows in each set. `hop` is that of the validation and test sets."""
    for_training = [recording for recording in prepared if condition in (None, recording.condition)]
    return split(
        prepared,
        window=method.window,
        hop=hop,
        train_hop=hop_for(for_training, method.window, method.hop, method.recipe.min_windows),
        shares=method.recipe.shares,
        protocol=protocol,
        seed=seed,
        condition=condition,
    )


def without_test_set(
    method: Method, prepared: Sequence[Recording], hop: int, seed: int
) -> tuple[Windows, Windows]:
    """A training set and a validation set, which is empty where the data has none to spare."""
    share = method.recipe.shares[VALIDATION]
    with suppress(DataError):
        if share:
            sets = split(prepared, window=method.window, hop=hop, shares=(1 - share, 0, share), seed=seed)
            return sets.train, sets.test
    windows = Windows.cut(prepared, method.window, hop)
    return windows, windows[:0]


def with_own_test_set(
    method: Method,
    recordings: list[Recording],
    test: list[Recording],
    channels: Sequence[str] | None,
    init: Model | None,
    seed: int,
) -> Split:
    target = TARGETS[method.target]
    classes = target.classes(recordings)
    if unknown := [name for each in test for name in target.names(each) if name not in classes]:
        raise DataError(
            f"the test set has the classes {listing(unknown)}, and the training set only "
            f"{listing(classes, 20)}: give the same fault the same label in both"
        )
    both, count = prepare(method, recordings + test, channels, init)[0], len(recordings)
    trained_on = {each.origin.group: each for each in both[:count] if each.origin}
    for each in both[count:]:
        if each.origin and each.origin.group in trained_on:
            raise DataError(
                f"{each.name} in the test set shares samples with {trained_on[each.origin.group].name} "
                "in the training set: leave one of them out"
            )
    hop = hop_for(both[:count], method.window, method.hop, method.recipe.min_windows)
    train, validation = (
        replace(each, recordings=both) for each in without_test_set(method, both[:count], hop, seed)
    )
    spans = [(0, length_of(each) if index >= count else 0) for index, each in enumerate(both)]
    return Split("given", train, validation, Windows.cut(both, method.window, hop, spans), hop)


def score_test_set(
    model: Model | FittedEstimator, sets: Split
) -> tuple[Output, np.ndarray, Scores, dict[str, Scores]]:
    """The output, the truth, the scores, and each branch's scores."""
    target, output = TARGETS[model.method.target], model.score(sets.test)
    truth = truth_of(target, sets.test.sources, model.classes)
    branches = {name: score(target, logits, truth, model.classes) for name, logits in output.branches.items()}
    return output, truth, score(target, output.logits, truth, model.classes), branches
