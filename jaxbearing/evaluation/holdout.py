"""Dividing recordings into a training and a test set, and scoring a model on the second."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol, Split, split
from jaxbearing.data.windows import hop_for
from jaxbearing.evaluation.metrics import Scores, score
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.methods.targets import TARGETS, truth_of
from jaxbearing.models.output import Output
from jaxbearing.training.review import Epoch
from jaxbearing.training.scikit import FittedEstimator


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


def score_test_set(
    model: Model | FittedEstimator, sets: Split
) -> tuple[Output, np.ndarray, Scores, dict[str, Scores]]:
    """The output, the truth, the scores, and each branch's scores."""
    target, output = TARGETS[model.method.target], model.score(sets.test)
    truth = truth_of(target, sets.test.sources, model.classes)
    branches = {name: score(target, logits, truth, model.classes) for name, logits in output.branches.items()}
    return output, truth, score(target, output.logits, truth, model.classes), branches
