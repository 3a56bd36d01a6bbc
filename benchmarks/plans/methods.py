"""Both methods' features, inference and training step, as the trainer hands them to a GPU."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from benchmarks.plans.case import Budget, Case
from jaxbearing import backend
from jaxbearing.inference.batching import BLOCK
from jaxbearing.inference.forward import ScalingArrays, forward, window_features
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.base import Context, Method
from jaxbearing.methods.targets import TARGETS
from jaxbearing.training import parallel, steps

CLASSES = 10
WINDOWS = backend.GPU_BATCHING.windows  # in a batch, on each card
TRANSFORM_LAUNCHES = 60
STEPS = steps.STEPS_PER_DISPATCH


def _split(tree: Any, devices: Sequence[jax.Device]) -> Any:
    """Arrays of these shapes on each device, joined along their first axes."""
    rows = NamedSharding(Mesh(np.array(devices), (parallel.AXIS,)), PartitionSpec(parallel.AXIS))

    def joined(leaf: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(
            (len(devices) * leaf.shape[0], *leaf.shape[1:]), leaf.dtype, sharding=rows
        )

    return jax.tree.map(joined, tree)


def _floats(*shape: int) -> Any:
    return jax.ShapeDtypeStruct(shape, np.float32)


def _batch(method: Method) -> tuple[Any, Context]:
    context = Context(_floats(WINDOWS), _floats(WINDOWS), _floats(WINDOWS, 4))
    return _floats(WINDOWS, method.channel_count, method.window), context


def _shapes(method: Method) -> dict[str, tuple[int, ...]]:
    return {
        name: values.shape[1:] for name, values in jax.eval_shape(method.features, *_batch(method)).items()
    }


def _network(method: Method) -> nnx.Module:
    return nnx.eval_shape(lambda: method.network(_shapes(method), CLASSES, nnx.Rngs(0)))


def _features(method: Method, devices: Sequence[jax.Device]) -> jax.stages.Lowered:
    """One augmented copy of a batch."""
    seeds = jax.ShapeDtypeStruct((WINDOWS // BLOCK, 2), np.uint32)
    batch = _split((*_batch(method), seeds), devices)
    return jax.jit(partial(window_features, method)).lower(_floats(method.channel_count), *batch)


def _inference(method: Method, devices: Sequence[jax.Device]) -> jax.stages.Lowered:
    network = _network(method)
    network.eval()
    moments = {name: _floats(shape[-1]) for name, shape in _shapes(method).items()}
    scaling = ScalingArrays(_floats(method.channel_count), moments, moments)
    return jax.jit(partial(forward, method)).lower(network, scaling, *_split(_batch(method), devices))


def _dispatch(method: Method, devices: Sequence[jax.Device]) -> jax.stages.Lowered:
    """The trainer's own program, which takes `STEPS` steps."""
    graph, *variables = nnx.split(_network(method), nnx.Param, ...)
    rows = STEPS, method.recipe.batch_size // len(devices)
    features = {name: _floats(*rows, *shape) for name, shape in _shapes(method).items()}
    state, count = jax.eval_shape(steps.initial_state, *variables), jax.ShapeDtypeStruct((), np.int32)
    arguments = state, (features, _floats(*rows, CLASSES)), _floats(STEPS), count
    on_each = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((1, *leaf.shape), leaf.dtype), arguments)
    program = steps.stepper(graph, TARGETS["class"], tuple(devices), backend.GPU_BATCHING.fixed_trip_count)
    return program.lower(*_split(on_each, devices))  # type: ignore[attr-defined]


def cases() -> Iterator[Case]:
    for name, method, step_launches in (
        ("MFFD", MFFD(), 328),
        ("MFFD's paper preset", MFFD.paper(), 468),
        ("MTSF-FM", MTSFFM(), 257),
    ):
        yield Case(f"{name}, features", partial(_features, method), Budget(3 * TRANSFORM_LAUNCHES))
        yield Case(f"{name}, inference", partial(_inference, method), Budget(None))
        yield Case(
            f"{name}, {STEPS} training steps",
            partial(_dispatch, method),
            Budget(STEPS * step_launches, collectives=None),
        )
