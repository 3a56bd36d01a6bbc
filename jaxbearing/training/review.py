"""How a model is doing at the end of an epoch."""

from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np

from jaxbearing.errors import TrainingError
from jaxbearing.inference.batching import batches, download, padded
from jaxbearing.inference.model import Model
from jaxbearing.methods.targets import TARGETS, Target
from jaxbearing.training import steps
from jaxbearing.training.table import READ_ROWS, FeatureTable


@dataclass(frozen=True)
class Epoch:
    """Training figures are means over the epoch; the others are taken at its end."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    weights: dict[str, float] = field(default_factory=dict)


@partial(jax.jit, static_argnums=0)
def _score_each(target: Target, logits: jax.Array, truth: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(partial(steps.loss_and_accuracy, target))(logits[:, None], truth[:, None])


def review(
    model: Model, loss: float, accuracy: float, table: FeatureTable, validation: FeatureTable
) -> Epoch:
    """Without a validation set, two training windows show that the output is finite, and the weights."""
    scored = validation if len(validation) else table[table.share_of(table.shards[0])[:2]]
    output = scored.outputs(model)
    if not np.isfinite(output.logits).all():
        raise TrainingError("the network's output stopped being finite: lower the learning rate")
    weights = {name: float(values.mean()) for name, values in output.weights.items()}
    if not len(validation):
        return Epoch(loss, accuracy, weights=weights)

    target = TARGETS[model.method.target]
    truth, scores = validation.truth(target, model.classes), []
    for rows in batches(len(truth), READ_ROWS):
        answers = (padded(np.asarray(each[rows]), READ_ROWS) for each in (output.logits, truth))
        scores.append(download(_score_each(target, *answers), rows.stop - rows.start))
    validation_loss, validation_accuracy = np.concatenate(scores, axis=1).mean(axis=1, dtype=float).tolist()
    return Epoch(loss, accuracy, validation_loss, validation_accuracy, weights)
