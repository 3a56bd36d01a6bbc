"""The training loop."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import jax
import numpy as np
from flax import nnx

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import Windows, common_channels, conform, hop_for, sample_rate_of
from jaxbearing.errors import ArgumentError, DataError, TrainingError
from jaxbearing.method import Method, Recipe, require
from jaxbearing.training import parallel, steps
from jaxbearing.training.features import batches, call_padded
from jaxbearing.training.feed import feed
from jaxbearing.training.model import Model
from jaxbearing.training.table import BLOCK, FeatureCache, FeatureTable, tables_for
from jaxbearing.training.targets import TARGETS, Target, truth_of

Progress = Callable[[int, int, str], None]  # steps done, steps in all, a status


@dataclass(frozen=True)
class Epoch:
    """Training figures are means over the epoch; the others are taken at its end."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    weights: dict[str, float] = field(default_factory=dict)


def fit(
    method: Method,
    recordings: Iterable[Recording],
    *,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train on all the recordings. `jb.evaluate` holds some out and scores the result.

    Args:
        epochs: In place of the recipe's.
        devices: How many to train on. By default, every GPU.
        channels: Their names, in the order that the method reads them. By default the first ones.
    """
    method = with_epochs(method, epochs)
    check_seed(seed)
    recordings = list(recordings)
    method = method.adapted_to(recordings) if recordings else method
    recordings, hop = prepare(method, recordings, channels)
    windows = Windows.cut(recordings, method.window, hop)
    return train(method, windows, windows[:0], seed=seed, devices=devices, progress=progress)[0]


def with_epochs(method: Method, epochs: int | None) -> Method:
    require(isinstance(method, Method), "method", method, "a Method value, such as jb.methods.MFFD()")
    return method if epochs is None else replace(method, recipe=replace(method.recipe, epochs=epochs))


def check_seed(seed: int) -> None:
    require(isinstance(seed, int | np.integer) and 0 <= seed < 2**31, "seed", seed, "from 0 to 2**31 - 1")


def prepare(
    method: Method, recordings: Iterable[Recording], channels: Sequence[str] | None
) -> tuple[list[Recording], int]:
    """The recordings with one set of channels at one rate, and the hop to cut them at."""
    recordings = list(recordings)
    if not recordings:
        raise DataError("training needs recordings, got none")
    TARGETS[method.target].classes(recordings)
    if channels is None:
        channels = common_channels(recordings, method.channel_count)
    channels = [channels] if isinstance(channels, str) else channels
    if not 1 <= len(set(channels)) == len(channels) <= method.channel_count:
        raise ArgumentError(
            f"{method.name} reads 1 to {method.channel_count} different channels, got {channels}"
        )
    # The lowest, or the band that only some recordings hold would give their class away.
    rate = min(map(sample_rate_of, recordings))
    recordings = [conform(recording, channels, rate, method.window) for recording in recordings]
    return recordings, hop_for(recordings, method.window, method.hop, method.recipe.min_windows)


def learning_rates(recipe: Recipe, total: int) -> np.ndarray:
    step, rising = np.arange(total), int(recipe.warmup * total)
    rise = np.minimum(1, (step + 1) / (rising + 1))
    fall = (1 + np.cos(np.pi * np.maximum(0, step - rising) / (total - rising))) / 2 if recipe.decay else 1
    return (recipe.learning_rate * rise * fall).astype(np.float32)


@partial(jax.jit, static_argnums=(0, 1, 2))
def new_network(method: Method, shapes: tuple, classes: int, key: jax.Array) -> nnx.Module:
    # Jitted as a whole, or each layer's initialiser would be compiled apart.
    return method.network(dict(shapes), classes, nnx.Rngs(key))


def train(
    method: Method,
    windows: Windows,
    validation: Windows,
    *,
    seed: int,
    devices: int | None,
    progress: Progress | None,
    shared: FeatureCache | None = None,
) -> tuple[Model, list[Epoch]]:
    """The last epoch's model. The validation side only draws curves: nothing is chosen on it."""
    parallel.choose_devices(devices)
    if progress:
        progress(0, 1, "features")
    tables = (shared.tables if shared else tables_for)(method, windows, validation, seed)
    model, history = train_on(method, *tables, seed=seed, devices=devices, progress=progress)
    return model, history


def train_on(
    method: Method,
    table: FeatureTable,
    validation: FeatureTable,
    *,
    seed: int,
    devices: int | None = None,
    progress: Progress | None = None,
) -> tuple[Model, list[Epoch]]:
    """`train`, on features that are already computed. They are standardised by `table`'s statistics."""
    recipe, target, chosen = method.recipe, TARGETS[method.target], parallel.choose_devices(devices)
    report = progress or (lambda *_: None)
    batch = math.ceil(recipe.batch_size / len(chosen)) * len(chosen)
    per_epoch = math.ceil(len(table) / batch)
    rates = learning_rates(recipe, recipe.epochs * per_epoch).reshape(recipe.epochs, per_epoch)

    report(0, rates.size, "compiling")
    model = _untrained(method, table, seed)
    truth = _truth(model, table.windows)
    graph, state = steps.start(model.network, chosen, recipe.precision)
    structure = nnx.graphdef(model.network)

    history, totals = [], np.zeros(3)
    for epoch, run, examples, picks in feed(table, truth, model.scaling, chosen, batch, seed, recipe.epochs):
        state, scores = steps.advance(graph, target, chosen, state, examples, picks, rates[epoch, run])
        totals += scores
        if not np.isfinite(totals).all():
            raise TrainingError(
                f"the loss stopped being finite in epoch {epoch + 1}: lower the learning rate "
                f"(now {recipe.learning_rate:g})"
            )
        status = f"epoch {epoch + 1}/{recipe.epochs}, loss {totals[1] / run.stop:.3f}"
        if run.stop == per_epoch:
            model = replace(model, network=nnx.merge(structure, *parallel.first_copy(state[:2])))
            history.append(_review(model, totals / per_epoch, table, validation))
            totals = np.zeros(3)
        report(epoch * per_epoch + run.stop, rates.size, status)
    return model, history


def _untrained(method: Method, table: FeatureTable, seed: int) -> Model:
    recordings = table.windows.recordings
    classes = TARGETS[method.target].classes(recordings)
    network = new_network(method, tuple(table.shapes.items()), len(classes), jax.random.key(seed))
    network.eval()
    return Model(
        method,
        network,
        classes=classes,
        channels=tuple(recordings[0].channels),
        sample_rate=float(sample_rate_of(recordings[0])),
        scaling=table.scaling(),
        shapes=table.shapes,
        simulated=any(recording.simulated for recording in recordings),
    )


def _truth(model: Model, windows: Windows) -> np.ndarray:
    return truth_of(TARGETS[model.method.target], windows.recordings, model.classes)[windows.owners]


@partial(jax.jit, static_argnums=0)
def _judge_each(target: Target, answers: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    logits, truth = answers
    return jax.vmap(partial(steps.judge, target))(logits[:, None], truth[:, None])


def _review(model: Model, means: np.ndarray, table: FeatureTable, validation: FeatureTable) -> Epoch:
    watched = validation if len(validation) else table[parallel.own_share(len(table))[:2]]
    truth, judged, weights = _truth(model, watched.windows), [], []
    judge = partial(_judge_each, TARGETS[model.method.target])
    for rows, features in zip(batches(len(watched), BLOCK), watched.recorded(model.scaling), strict=True):
        output = model.forward(features)
        if not np.isfinite(output.logits).all():
            raise TrainingError("the network's output stopped being finite: lower the learning rate")
        judged.append(call_padded(judge, (output.logits, truth[rows]), BLOCK))
        weights.append(output.weights)
    shares = jax.tree.map(lambda *parts: float(np.concatenate(parts).mean()), *weights)
    scores = np.concatenate(judged, axis=1).mean(axis=1, dtype=float).tolist() if len(validation) else []
    return Epoch(*means[1:].tolist(), *scores, weights=shares)
