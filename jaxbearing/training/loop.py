"""The training loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxbearing import backend
from jaxbearing.data.windows import Windows, sample_rate_of
from jaxbearing.errors import DataError, TrainingError
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, Shapes
from jaxbearing.methods.recipe import Recipe, rates_at
from jaxbearing.methods.targets import TARGETS, truth_of, weights_of
from jaxbearing.training import parallel, steps, together, transfer
from jaxbearing.training.checkpoints import Checkpoints, Position
from jaxbearing.training.feed import feed
from jaxbearing.training.review import Epoch, best_epoch, review
from jaxbearing.training.stepper import STEPS_PER_DISPATCH, Stepper, Work
from jaxbearing.training.table import FeatureTable, shapes_of

Progress = Callable[[int, int, str], None]  # steps done, steps in all, a status
OnEpoch = Callable[[Epoch], object]


def no_progress(done: int, total: int, status: str) -> None:
    pass


def learning_rates(recipe: Recipe, total: int) -> np.ndarray:
    step = np.arange(total)
    if callable(recipe.learning_rate):
        return rates_at(recipe.learning_rate, step)
    rising = int(recipe.warmup * total)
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
    init: Model | None = None,
    progress: Progress = no_progress,
    on_epoch: OnEpoch | None = None,
    saved: Checkpoints | None = None,
) -> tuple[Model, list[Epoch]]:
    """Train on the table's devices. Only a recipe with `patience` chooses anything on `validation`."""
    recipe, devices = method.recipe, table.devices
    if recipe.patience and not len(validation):
        raise DataError("patience needs a validation set, and there is none: add data, or raise its share")
    batch = math.ceil(recipe.batch_size / len(devices)) * len(devices)
    per_epoch = math.ceil(len(table) / batch)
    rates = learning_rates(recipe, recipe.epochs * per_epoch)

    at = Position(transfer.scaling_from(init, table) if init else table.scaling(), table.shapes)
    if saved:
        saved.require_features(at.scaling)
        at = saved.position or at
    progress(
        at.steps, rates.size, f"resuming at step {at.steps} of {rates.size}" if at.steps else "compiling"
    )
    model = _untrained(method, table.windows, at, seed)
    model = transfer.with_weights_of(init, model) if init else model
    truth = table.truth(TARGETS[method.target], model.classes)
    state = steps.first_state(method, model.network)
    best = _weights_in(state) if recipe.patience else None
    if saved:
        saved.require_room(state, copies=1 if at.steps else 2)  # The last stays until the next is whole.
        state, best = saved.restored(state, best) if at.steps else (state, best)
    stepper = Stepper.of(_weighted(method, model.classes, truth), model.network, devices)
    state, schedule, unread = stepper.replicate(state), stepper.schedule(rates), []
    advance = together.advancing(stepper)

    for epoch, span, examples in feed(table, truth, at.scaling, batch, seed, recipe.epochs, at.steps):
        state, scores = advance(Work(state, examples, schedule, span.stop - span.start))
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
                f"(now {rates.max():g})"
            )
        objective, loss, accuracy = (total / span.stop for total in at.totals)
        if ends_epoch:
            weights = _weights_in(stepper.first_copy(state))
            model = _with_weights(model, weights)
            numbers = Epoch(
                loss, accuracy, epoch=epoch + 1, objective=objective, learning_rate=float(rates[at.steps - 1])
            )
            at.history.append(review(model, numbers, table, validation))
            at.totals = [0.0] * 3
            best = weights if recipe.patience and best_epoch(at.history) == epoch + 1 else best
            if on_epoch and parallel.is_first_process():
                on_epoch(at.history[-1])
        is_over = _is_over(recipe, at.history)
        if saved:
            saved.offer(at, partial(stepper.first_copy, state), best, last=is_over)
        progress(
            rates.size if is_over else at.steps,
            rates.size,
            f"epoch {epoch + 1}/{recipe.epochs}, loss {loss:.3f}",
        )
        if is_over:
            break
    together.leave()  # Other seeds need not wait while this one is scored.
    return _with_weights(model, best) if best else model, at.history


def compile_steps(method: Method, windows: Windows, devices: parallel.Devices, seed: int) -> None:
    """Compile what `train` will run, by taking no steps on zeros of the features' shapes."""
    if together.has_group() or len(devices) > 1:
        return  # A group has its own program, and several devices must get their programs in one order.
    target, shapes = TARGETS[method.target], shapes_of(method, windows)
    classes = target.classes(windows.recordings)
    truth = truth_of(target, windows.recordings, classes)[windows.owners]
    network = _new_network(method, shapes, classes, seed)
    stepper = Stepper.of(_weighted(method, classes, truth), network, devices)
    batch = method.recipe.batch_size

    def one_dispatch(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        return np.zeros((STEPS_PER_DISPATCH, batch, *shape), dtype)

    features = {name: one_dispatch(shape) for name, shape in shapes.items()}
    examples = parallel.replicate((features, one_dispatch(truth.shape[1:], truth.dtype)), devices)
    state = stepper.replicate(steps.first_state(method, network))
    rates = stepper.schedule(np.zeros(method.recipe.epochs * math.ceil(len(windows) / batch), np.float32))
    stepper.advance(Work(state, examples, rates, 0))


def finished(
    method: Method, windows: Windows, seed: int, init: Model | None, saved: Checkpoints
) -> tuple[Model, list[Epoch]] | None:
    """What `train` returned, if the checkpoint is that of its last step. No feature is computed."""
    if not saved.position or not _is_over(method.recipe, saved.position.history):
        return None
    model = _untrained(method, windows, saved.position, seed)
    model = replace(model, simulated=True) if init and init.simulated else model
    state = steps.first_state(method, model.network)
    state, best = saved.restored(state, _weights_in(state) if method.recipe.patience else None)
    return _with_weights(model, jax.device_put(best or _weights_in(state))), saved.position.history


def _is_over(recipe: Recipe, history: list[Epoch]) -> bool:
    has_stalled = recipe.patience and history and len(history) - best_epoch(history) >= recipe.patience
    return bool(has_stalled) or len(history) >= recipe.epochs


def _weighted(method: Method, classes: Sequence[str], truth: np.ndarray) -> Method:
    """The method with a number for each class's weight."""
    weights = weights_of(method.recipe.class_weights, classes, truth)
    return replace(method, recipe=Recipe(class_weights=weights))


def _new_network(method: Method, shapes: Shapes, classes: Sequence[str], seed: int) -> nnx.Module:
    network = new_network(method, tuple(shapes.items()), len(classes), jax.random.key(seed))
    network.eval()
    return network


def _untrained(method: Method, windows: Windows, at: Position, seed: int) -> Model:
    recordings = windows.recordings
    classes = TARGETS[method.target].classes(recordings)
    return Model(
        method,
        _new_network(method, at.shapes, classes, seed),
        classes=classes,
        channels=tuple(recordings[0].channels),
        sample_rate=float(sample_rate_of(recordings[0])),
        scaling=at.scaling,
        shapes=at.shapes,
        simulated=any(recording.simulated for recording in recordings),
    )


def _weights_in(state: steps.TrainState) -> steps.TrainState:
    return state._replace(optimizer=())


def _with_weights(model: Model, state: steps.TrainState) -> Model:
    return replace(model, network=nnx.merge(nnx.graphdef(model.network), state.parameters, state.statistics))
