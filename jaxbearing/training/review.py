"""How a model is doing at the end of an epoch."""

from dataclasses import dataclass, field
from functools import partial

import jax
import numpy as np

from jaxbearing.errors import TrainingError
from jaxbearing.training import parallel, steps
from jaxbearing.training.batching import batches, call_padded
from jaxbearing.training.model import Model
from jaxbearing.training.table import BLOCK, FeatureTable
from jaxbearing.training.targets import TARGETS, Target


@dataclass(frozen=True)
class Epoch:
    """Training figures are means over the epoch; the others are taken at its end."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    weights: dict[str, float] = field(default_factory=dict)


@partial(jax.jit, static_argnums=0)
def _judge_each(target: Target, answers: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    logits, truth = answers
    return jax.vmap(partial(steps.judge, target))(logits[:, None], truth[:, None])


def review(
    model: Model, loss: float, accuracy: float, table: FeatureTable, validation: FeatureTable
) -> Epoch:
    """Without a validation side, two training windows show that the output is finite, and the weights."""
    watched = validation if len(validation) else table[parallel.own_share(len(table))[:2]]
    target = TARGETS[model.method.target]
    truth, judged, weights = watched.truth(target, model.classes), [], []
    for rows, features in zip(batches(len(watched), BLOCK), watched.recorded(model.scaling), strict=True):
        output = model.forward(features)
        if not np.isfinite(output.logits).all():
            raise TrainingError("the network's output stopped being finite: lower the learning rate")
        judged.append(call_padded(partial(_judge_each, target), (output.logits, truth[rows]), BLOCK))
        weights.append(output.weights)
    shares = jax.tree.map(lambda *parts: float(np.concatenate(parts).mean()), *weights)
    if not len(validation):
        return Epoch(loss, accuracy, weights=shares)
    validation_loss, validation_accuracy = np.concatenate(judged, axis=1).mean(axis=1, dtype=float).tolist()
    return Epoch(loss, accuracy, validation_loss, validation_accuracy, shares)
