"""Train on one side of a split and score on the other."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol, Split, split
from jaxbearing.evaluation.metrics import Scores, score
from jaxbearing.method import Method
from jaxbearing.models.output import Output
from jaxbearing.training.loop import Epoch, Progress, check_seed, prepare, train, with_epochs
from jaxbearing.training.model import Model
from jaxbearing.training.targets import TARGETS, truth_of


@dataclass(frozen=True, eq=False)
class Result:
    """One run. `output` and `truth` have a row for each window of `split.test`."""

    model: Model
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
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Split by `protocol` (by default the strictest that the data allows), train, and score the test side.

    The seed draws the split, the weights and the order of the windows. The other options are `jb.fit`'s.
    """
    started = time.perf_counter()
    method = with_epochs(method, epochs)
    check_seed(seed)
    recordings, hop = prepare(method, recordings, channels)
    sides = split(
        recordings, window=method.window, hop=hop, shares=method.recipe.shares, protocol=protocol, seed=seed
    )
    model, history = train(
        method, sides.train, sides.validation, seed=seed, devices=devices, progress=progress
    )

    target, output = TARGETS[method.target], model.score(sides.test)
    truth = truth_of(target, sides.test.sources, model.classes)
    scores = score(target, output.logits, truth, model.classes)
    branches = {name: score(target, logits, truth, model.classes) for name, logits in output.branches.items()}
    return Result(model, sides, seed, history, output, truth, scores, branches, time.perf_counter() - started)
