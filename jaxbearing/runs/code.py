"""Telling whether a method's code has been edited, from what it traces to and from what it computes.

The traced program shows nearly every edit, but differs between releases and leaves out large constants.
A probe on fixed random input sees those constants, and holds across releases, but only to a tolerance.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxbearing import backend
from jaxbearing.data.windows import Windows
from jaxbearing.inference.batching import batch_size, context_of, on_first_device
from jaxbearing.inference.forward import Scaling, classify, for_inference, window_features
from jaxbearing.methods.base import Context, Method, ScikitMethod, overrides
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output
from jaxbearing.training.loop import new_network
from jaxbearing.training.meanwhile import compiling
from jaxbearing.training.steps import optimizer_of
from jaxbearing.training.table import block_seeds, shapes_of

PROJECTIONS = 4  # of each probed array
PROBE_TOLERANCE = 5e-3  # of the array's norm. A GPU's TF32 products differ by up to a third of this.


@dataclass(frozen=True)
class Code:
    """`traced` is a digest of the programs, and `probe` holds random projections of their results."""

    traced: str
    probe: list[float]

    def computes_like(self, other: "Code") -> bool:
        return len(self.probe) == len(other.probe) and np.allclose(
            self.probe, other.probe, 0, PROBE_TOLERANCE
        )


def code_of(method: Method, windows: Windows) -> list[Code]:
    """The code of the features with their augmentation, of the classifier, and of its loss and optimiser."""
    if isinstance(method, ScikitMethod):
        return [feature_code_of(method, windows), Code(_digest(repr(method.estimator(0).get_params())), [])]
    classes, shapes = TARGETS[method.target].classes(windows.recordings), shapes_of(method, windows)
    probe_network = partial(_probe_network, method, tuple(shapes.items()), len(classes), batch_size(windows))
    with compiling(method, probe_network):
        features = feature_code_of(method, windows)
    return [features, *probe_network()]


def feature_code_of(method: Method, windows: Windows) -> Code:
    """Methods for which this is equal have the same features, whatever their other settings."""
    return _probe_features(method, *_probe_input(method, windows))


def _probe_input(method: Method, windows: Windows) -> tuple[tuple[int, ...], bytes]:
    """The shape of a batch, and the first window's context, in forms that a cache can compare."""
    shape = batch_size(windows), len(windows.recordings[0].channels), windows.size
    return shape, np.column_stack(context_of(method, windows[:1])).tobytes()


@lru_cache(maxsize=64)
def _probe_features(method: Method, shape: tuple[int, ...], context_row: bytes) -> Code:
    facts: Any = np.tile(np.frombuffer(context_row, np.float32), (shape[0], 1))
    context = Context(facts[:, 0], facts[:, 1], facts[:, 2:])
    unit, samples, context = on_first_device((np.ones(shape[1], np.float32), _noise(shape), context))
    seeds = block_seeds(0, 0, shape[0], 1) if method.recipe.draws > 1 else None
    features = window_features(method, unit, samples, context, seeds)
    with backend.own_forms():
        program = jax.jit(partial(window_features, method)).lower(unit, samples, context, seeds)
    return _code(method, [program], features.values())


@lru_cache(maxsize=64)
def _probe_network(method: Method, shapes: tuple, classes: int, batch: int) -> tuple[Code, Code]:
    features = on_first_device({name: _noise((batch, *shape)) for name, shape in shapes})
    build = new_network.trace(method, shapes, classes, jax.random.key(0))
    with backend.own_forms():
        as_built = jax.jit(lambda network, features: network(features)).lower(build.out_info, features)

    # NumPy's weights, which stay the same when a release of JAX or Flax draws others.
    network = new_network(method, shapes, classes, jax.random.key(0))
    network.eval()
    for _, weight in nnx.to_flat_state(nnx.state(network, nnx.Param)):
        inputs = weight.size / weight.shape[-1] if weight.shape else 1
        weight.set_value(
            (_noise(weight.shape) / np.sqrt(max(inputs, 4)) + (inputs == 1)).astype(weight.dtype)
        )
    widths = {name: shape[-1] if shape else 1 for name, shape in shapes}
    means, deviations = ({name: [value] * width for name, width in widths.items()} for value in (0.0, 1.0))
    scaling = on_first_device(Scaling([1.0], means, deviations).arrays())
    output = classify(method, for_inference(network), scaling, features)
    classifier = _code(method, [build.lower(), as_built], [output.logits, output.embedding])
    return classifier, _probe_learning(method, nnx.state(network, nnx.Param), output)


def _probe_learning(method: Method, parameters: nnx.State, output: Output) -> Code:
    if not (overrides(method, "loss") or overrides(method, "optimizer")):
        return Code("", [])
    unweighted = replace(method, recipe=Recipe(class_weights=None))  # The weights are among the settings.
    rows, classes = output.logits.shape
    truth = np.eye(classes, dtype=np.float32)[np.arange(rows) % classes]

    def update(parameters: nnx.State, rates: jax.Array) -> nnx.State:
        optimizer = optimizer_of(method, rates)
        return optimizer.update(parameters, optimizer.init(parameters), parameters, value=rates[0])[0]

    loss = jax.jit(lambda output, truth: unweighted.loss(output, truth)).lower(output, truth)
    programs = [loss, jax.jit(update).lower(parameters, np.ones(2, np.float32))]
    return _code(method, programs, [loss.compile()(output, truth)])


def _code(method: Method, programs: Iterable[jax.stages.Lowered], results: Iterable[Any]) -> Code:
    text = "".join(program.as_text() for program in programs)
    probe = []
    for result in results:
        values = np.nan_to_num(np.asarray(result, np.float64).ravel(), posinf=0, neginf=0)
        norm = np.linalg.norm(values) or 1.0
        # The sines are nearly orthogonal, and cost less than random numbers.
        directions = (np.sin((np.arange(len(values)) + 1) * np.sqrt(2 + k)) for k in range(PROJECTIONS))
        probe += [float(np.log(norm)), *(float(values @ direction / norm) for direction in directions)]
    # A callback is Python code, of which the program shows only an address.
    return Code(_digest(repr(method) if "callback" in text else text), probe)


def _noise(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.RandomState(0).standard_normal(shape).astype(np.float32)  # whose stream never changes


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
