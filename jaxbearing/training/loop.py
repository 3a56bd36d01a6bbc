"""The training loop."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from typing import Any

import jax
import msgspec
import numpy as np
from flax import nnx

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import Windows, common_channels, conform, hop_for, sample_rate_of
from jaxbearing.errors import ArgumentError, DataError, TrainingError
from jaxbearing.method import Method, Recipe, require
from jaxbearing.training import parallel, steps
from jaxbearing.training.checkpoints import Checkpoints, Position, checkpoints_in
from jaxbearing.training.features import digest_programs, program_of, shapes_of
from jaxbearing.training.feed import feed
from jaxbearing.training.model import Model
from jaxbearing.training.review import Epoch, review
from jaxbearing.training.table import FeatureCache, FeatureTable, tables_for
from jaxbearing.training.targets import TARGETS
from jaxbearing.training.workspace import CODE

Progress = Callable[[int, int, str], None]  # steps done, steps in all, a status


def fit(
    method: Method,
    recordings: Iterable[Recording],
    *,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Model:
    """Train on all the recordings. `jb.evaluate` holds some out and scores the result.

    Args:
        epochs: In place of the recipe's.
        devices: How many to train on. By default, every GPU.
        channels: Their names, in the order that the method reads them. By default the first ones.
        checkpoints: A folder to save the run in as it goes. The same call then goes on from there.
    """
    method = with_epochs(method, epochs)
    check_seed(seed)
    recordings = list(recordings)
    method = method.adapted_to(recordings) if recordings else method
    recordings, hop = prepare(method, recordings, channels)
    windows = Windows.cut(recordings, method.window, hop)
    return train(
        method, windows, windows[:0], seed=seed, devices=devices, progress=progress, checkpoints=checkpoints
    )[0]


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
    checkpoints: str | PathLike[str] | None = None,
) -> tuple[Model, list[Epoch]]:
    """The last epoch's model. The validation side only draws curves: nothing is chosen on it."""
    parallel.choose_devices(devices)  # refused before the features are computed
    settings = partial(settings_of, method, windows, validation, seed, devices)
    if jax.process_count() > 1:
        own = np.frombuffer(hashlib.sha256(msgspec.json.encode(settings(), enc_hook=str)).digest(), np.uint8)
        if np.ptp(parallel.from_each_process(own), axis=0).any():
            raise ArgumentError("the processes of this run differ in settings or data: start them all alike")

    with checkpoints_in(checkpoints, settings(), windows) if checkpoints else nullcontext() as saved:
        if saved and saved.position and len(history := saved.position.history) == method.recipe.epochs:
            model = _untrained(method, windows, saved.position, seed)
            model = _with_weights(model, jax.device_put(saved.restored(steps.first_state(model.network))))
        else:
            if progress:
                progress(0, 1, "features")
            tables = (shared.tables if shared else tables_for)(method, windows, validation, seed)
            model, history = train_on(
                method, *tables, seed=seed, devices=devices, progress=progress, saved=saved
            )
    return model.acquainted_with(windows), history


def settings_of(
    method: Method, windows: Windows, validation: Windows, seed: int, devices: int | None
) -> dict[str, Any]:
    """All that decides a run's weights and curves."""
    return {
        "method": type(method).__qualname__,
        "settings": method,
        "seed": int(seed),
        "devices": len(parallel.choose_devices(devices)),
        "data_sha256": [windows.fingerprint(), validation.fingerprint()],
        CODE: code_of(method, windows),
    }


def code_of(method: Method, windows: Windows) -> list[str]:
    """Digests of the traced features and network, which change when the method's code is edited."""
    shapes, classes = shapes_of(method, windows), TARGETS[method.target].classes(windows.recordings)
    return [program_of(method, windows), _network_code(method, tuple(shapes.items()), len(classes))]


@lru_cache(maxsize=16)
def _network_code(method: Method, shapes: tuple, classes: int) -> str:
    build = new_network.trace(method, shapes, classes, jax.random.key(0))
    features = {name: jax.ShapeDtypeStruct((2, *shape), np.float32) for name, shape in shapes}
    forward = jax.jit(lambda network, features: network(features)).lower(build.out_info, features)
    return digest_programs(method, build.lower(), forward)


def train_on(
    method: Method,
    table: FeatureTable,
    validation: FeatureTable,
    *,
    seed: int,
    devices: int | None = None,
    progress: Progress | None = None,
    saved: Checkpoints | None = None,
) -> tuple[Model, list[Epoch]]:
    """`train`, on features that are already computed. They are standardised by `table`'s statistics."""
    recipe, target, chosen = method.recipe, TARGETS[method.target], parallel.choose_devices(devices)
    report = progress or (lambda *_: None)
    batch = math.ceil(recipe.batch_size / len(chosen)) * len(chosen)
    per_epoch = math.ceil(len(table) / batch)
    rates = learning_rates(recipe, recipe.epochs * per_epoch).reshape(recipe.epochs, per_epoch)

    at = Position(table.scaling(), table.shapes)
    if saved:
        saved.require_features(at.scaling)
        at = saved.position or at
    report(at.steps, rates.size, f"resuming at step {at.steps} of {rates.size}" if at.steps else "compiling")
    model = _untrained(method, table.windows, at, seed)
    graph, state = steps.start(model.network, chosen, recipe.precision)
    if saved:
        # The last checkpoint stays until the next is whole.
        saved.require_room(first := parallel.first_copy(state), copies=1 if at.steps else 2)
        state = parallel.replicate(saved.restored(first), chosen) if at.steps else state

    truth = table.truth(target, model.classes)
    dispatches = feed(table, truth, at.scaling, chosen, batch, seed, recipe.epochs, at.steps)
    for epoch, run, examples, picks in dispatches:
        state, scores = steps.advance(graph, target, chosen, state, examples, picks, rates[epoch, run])
        at.steps, at.totals = epoch * per_epoch + run.stop, np.add(at.totals, scores).tolist()
        if not np.isfinite(at.totals).all():
            raise TrainingError(
                f"the loss stopped being finite in epoch {epoch + 1}: lower the learning rate "
                f"(now {recipe.learning_rate:g})"
            )
        _, loss, accuracy = (total / run.stop for total in at.totals)
        if run.stop == per_epoch:
            model = _with_weights(model, parallel.first_copy(state._replace(moments=())))
            at.history.append(review(model, loss, accuracy, table, validation))
            at.totals = [0.0] * 3
        if saved:
            saved.offer(at, state, last=at.steps == rates.size)
        report(at.steps, rates.size, f"epoch {epoch + 1}/{recipe.epochs}, loss {loss:.3f}")
    return model, at.history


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
