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
from jaxbearing.training.features import extract_and_scale
from jaxbearing.training.model import Model
from jaxbearing.training.targets import TARGETS, truth_of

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


def epoch_picks(windows: int, draws: int, batch: int, seed: int, epoch: int) -> np.ndarray:
    """[step, batch] rows of the feature cache: each window in one random draw, the last batch filled up."""
    rng = np.random.default_rng((seed, epoch))
    order = np.resize(rng.permutation(windows), (math.ceil(windows / batch), batch))
    return (order + windows * rng.integers(draws, size=order.shape)).astype(np.int32)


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
) -> tuple[Model, list[Epoch]]:
    """The last epoch's model. The validation side only draws curves: nothing is chosen on it."""
    recipe, target, chosen = method.recipe, TARGETS[method.target], parallel.choose_devices(devices)
    report = progress or (lambda *_: None)
    batch = math.ceil(recipe.batch_size / len(chosen)) * len(chosen)
    per_epoch = math.ceil(len(windows) / batch)
    rates = learning_rates(recipe, recipe.epochs * per_epoch).reshape(recipe.epochs, per_epoch)

    report(0, rates.size, "features")
    classes = target.classes(windows.recordings)
    features, scaling = extract_and_scale(method, windows, seed)
    draws = len(next(iter(features.values()))) // len(windows)
    truth = np.tile(truth_of(target, windows.sources, classes), (draws, 1))
    shapes = {name: values.shape[1:] for name, values in features.items()}
    examples = parallel.replicate((features, truth), chosen)
    watched = {name: values[:2].copy() for name, values in features.items()}
    del features

    report(0, rates.size, "compiling")
    first = windows.recordings[0]
    network = new_network(method, tuple(shapes.items()), len(classes), jax.random.key(seed))
    network.eval()
    model = Model(
        method,
        network,
        classes=classes,
        channels=tuple(first.channels),
        sample_rate=float(sample_rate_of(first)),
        scaling=scaling,
        shapes=shapes,
        simulated=any(recording.simulated for recording in windows.recordings),
    )
    if len(validation):
        watched = model.features(validation)
    validation_truth = truth_of(target, validation.sources, classes)
    graph, state = steps.start(network, chosen)

    history = []
    for epoch, epoch_rates in enumerate(rates):
        picks, totals = epoch_picks(len(windows), draws, batch, seed, epoch), np.zeros(3)
        for at in range(0, per_epoch, steps.STEPS_PER_DISPATCH):
            run = slice(at, min(at + steps.STEPS_PER_DISPATCH, per_epoch))
            state, scores = steps.advance(
                graph, target, chosen, state, examples, picks[run], epoch_rates[run]
            )
            totals += scores
            if not np.isfinite(totals).all():
                raise TrainingError(
                    f"the loss stopped being finite in epoch {epoch + 1}: lower the learning rate "
                    f"(now {recipe.learning_rate:g})"
                )
            status = f"epoch {epoch + 1}/{recipe.epochs}, loss {totals[1] / run.stop:.3f}"
            report(epoch * per_epoch + run.stop, rates.size, status)
        model = replace(model, network=nnx.merge(graph, *parallel.first_copy(state[:2])))
        history.append(_review(model, totals / per_epoch, watched, validation_truth))
    return model, history


def _review(model: Model, means: np.ndarray, features: dict[str, np.ndarray], truth: np.ndarray) -> Epoch:
    target, output = TARGETS[model.method.target], model.forward(features)
    if not np.isfinite(output.logits).all():
        raise TrainingError("the network's output stopped being finite: lower the learning rate")
    weights = {name: float(weight.mean()) for name, weight in output.weights.items()}
    epoch = Epoch(float(means[1]), float(means[2]), weights=weights)
    if not len(truth):
        return epoch
    loss, accuracy = np.asarray(steps.judge(target, output.logits, truth)).tolist()
    return replace(epoch, validation_loss=loss, validation_accuracy=accuracy)
