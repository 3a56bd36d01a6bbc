"""The training loop."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from flax import nnx

from jaxbearing import backend
from jaxbearing.data.windows import Windows, sample_rate_of
from jaxbearing.errors import TrainingError
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.targets import TARGETS
from jaxbearing.training import steps
from jaxbearing.training.checkpoints import Checkpoints, Position
from jaxbearing.training.feed import feed
from jaxbearing.training.review import Epoch, review
from jaxbearing.training.stepper import Stepper
from jaxbearing.training.table import FeatureTable

Progress = Callable[[int, int, str], None]  # steps done, steps in all, a status


def no_progress(done: int, total: int, status: str) -> None:
    pass


def learning_rates(recipe: Recipe, total: int) -> np.ndarray:
    step, rising = np.arange(total), int(recipe.warmup * total)
    rise = np.minimum(1, (step + 1) / (rising + 1))
    fall = (1 + np.cos(np.pi * np.maximum(0, step - rising) / (total - rising))) / 2 if recipe.decay else 1
    return (recipe.learning_rate * rise * fall).astype(np.float32)


@partial(jax.jit, static_argnums=(0, 1, 2), compiler_options=backend.RUNS_ONCE)
def new_network(method: Method, shapes: tuple, classes: int, key: jax.Array) -> nnx.Module:
    # Jitted as a whole, or each layer's initialiser would be compiled apart.
    return method.network(dict(shapes), classes, nnx.Rngs(key))


def train(
    method: Method,
    table: FeatureTable,
    validation: FeatureTable,
    *,
    seed: int,
    progress: Progress = no_progress,
    saved: Checkpoints | None = None,
) -> tuple[Model, list[Epoch]]:
    """Train on the table's devices, and return the last epoch's model. Nothing is chosen on `validation`."""
    recipe, target, devices = method.recipe, TARGETS[method.target], table.devices
    batch = math.ceil(recipe.batch_size / len(devices)) * len(devices)
    per_epoch = math.ceil(len(table) / batch)
    rates = learning_rates(recipe, recipe.epochs * per_epoch).reshape(recipe.epochs, per_epoch)

    at = Position(table.scaling(), table.shapes)
    if saved:
        saved.require_features(at.scaling)
        at = saved.position or at
    progress(
        at.steps, rates.size, f"resuming at step {at.steps} of {rates.size}" if at.steps else "compiling"
    )
    model = _untrained(method, table.windows, at, seed)
    state = steps.first_state(model.network)
    if saved:
        saved.require_room(state, copies=1 if at.steps else 2)  # The last stays until the next is whole.
        state = saved.restored(state) if at.steps else state
    stepper = Stepper.of(model.network, target, devices, recipe.precision)
    state = stepper.replicate(state)

    truth, unread = table.truth(target, model.classes), []
    for epoch, span, examples in feed(table, truth, at.scaling, batch, seed, recipe.epochs, at.steps):
        state, scores = stepper.advance(state, examples, rates[epoch, span])
        unread.append(scores)
        ends_epoch = span.stop == per_epoch
        if not ends_epoch and len(unread) < backend.batching().dispatches_per_log:
            continue

        # Only here does the host wait for the devices: to log, validate and checkpoint.
        at.steps = epoch * per_epoch + span.stop
        at.totals = sum((each[0] for each in jax.device_get(unread)), np.array(at.totals)).tolist()
        unread.clear()
        if not np.isfinite(at.totals).all():
            raise TrainingError(
                f"the loss stopped being finite in epoch {epoch + 1}: lower the learning rate "
                f"(now {recipe.learning_rate:g})"
            )
        _, loss, accuracy = (total / span.stop for total in at.totals)
        if ends_epoch:
            model = _with_weights(model, stepper.first_copy(state))
            at.history.append(review(model, loss, accuracy, table, validation))
            at.totals = [0.0] * 3
        if saved:
            saved.offer(at, partial(stepper.first_copy, state), last=at.steps == rates.size)
        progress(at.steps, rates.size, f"epoch {epoch + 1}/{recipe.epochs}, loss {loss:.3f}")
    return model, at.history


def finished(
    method: Method, windows: Windows, seed: int, saved: Checkpoints
) -> tuple[Model, list[Epoch]] | None:
    """What `train` returned, if the checkpoint is that of its last step. No feature is computed."""
    if not saved.position or len(saved.position.history) < method.recipe.epochs:
        return None
    model = _untrained(method, windows, saved.position, seed)
    state = saved.restored(steps.first_state(model.network))
    return _with_weights(model, jax.device_put(state)), saved.position.history


def _untrained(method: Method, windows: Windows, at: Position, seed: int) -> Model:
    recordings = windows.recordings
    classes = TARGETS[method.target].classes(recordings)
    network = new_network(method, tuple(at.shapes.items()), len(classes), jax.random.key(seed))
    network.eval()
    return Model(
        method,
        network,
        classes=classes,
        channels=tuple(recordings[0].channels),
        sample_rate=float(sample_rate_of(recordings[0])),
        scaling=at.scaling,
        shapes=at.shapes,
        simulated=any(recording.simulated for recording in recordings),
    )


def _with_weights(model: Model, state: steps.TrainState) -> Model:
    return replace(model, network=nnx.merge(nnx.graphdef(model.network), state.parameters, state.statistics))
