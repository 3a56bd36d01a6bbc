"""How a model is doing at the end of an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import jax
import numpy as np

from jaxbearing.errors import TrainingError
from jaxbearing.inference.batching import batches, download, padded
from jaxbearing.inference.model import Model
from jaxbearing.methods.targets import TARGETS, Target
from jaxbearing.training import parallel, steps
from jaxbearing.training.table import READ_ROWS, FeatureTable


@dataclass(frozen=True)
class Epoch:
    """One epoch's numbers. Those of training are means over the epoch, and the others are from its end.

    Attributes:
        loss: The plain cross entropy of the logits on the training set.
        accuracy: The share of the training windows that were right.
        validation_loss: None without a validation set, as is `validation_accuracy`.
        weights: Each branch's share in a decision fusion.
        epoch: Its number, from 1.
        objective: What training minimised, which is the method's `loss`.
        learning_rate: Of the epoch's last step.
    """

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    weights: dict[str, float] = field(default_factory=dict)
    epoch: int | None = None
    objective: float | None = None
    learning_rate: float | None = None


def best_epoch(history: Sequence[Epoch]) -> int:
    """The number of the first epoch with the lowest validation loss."""
    return 1 + int(np.argmin(np.array([epoch.validation_loss for epoch in history], float)))


@partial(jax.jit, static_argnums=0)
def _score_each(target: Target, logits: jax.Array, truth: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(partial(steps.loss_and_accuracy, target))(logits[:, None], truth[:, None])


def review(model: Model, numbers: Epoch, table: FeatureTable, validation: FeatureTable) -> Epoch:
    """Without a validation set, two training windows show that the output is finite, and the weights."""
    scored = validation if len(validation) else table[table.share_of(table.shards[0])[:2]]
    output = scored.outputs(model)
    if not np.isfinite(output.logits).all():
        raise TrainingError("the network's output stopped being finite: lower the learning rate")
    weights = {name: float(values.mean()) for name, values in output.weights.items()}
    if not len(validation):
        return replace(numbers, weights=weights)

    target = TARGETS[model.method.target]
    truth, scores = validation.truth(target, model.classes), []
    for rows in batches(len(truth), READ_ROWS):
        answers = (padded(np.asarray(each[rows]), READ_ROWS) for each in (output.logits, truth))
        scores.append(download(_score_each(target, *answers), rows.stop - rows.start))
    # All processes take the first one's numbers, so that they stop early together.
    means = np.concatenate(scores, axis=1).mean(axis=1, dtype=float)
    loss, accuracy = parallel.from_each_process(means)[0].tolist()
    return replace(numbers, validation_loss=loss, validation_accuracy=accuracy, weights=weights)
