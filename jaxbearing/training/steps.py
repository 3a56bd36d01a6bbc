"""The compiled part of training: the loss, one Adam step, and a run of steps in one dispatch."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.methods.base import Features
from jaxbearing.methods.targets import Target
from jaxbearing.training import parallel
from jaxbearing.training.parallel import Devices

ADAM = optax.scale_by_adam()
STEPS_PER_DISPATCH = 16
# The layers that round their inputs and weights to a lower precision. Norms and the loss never do.
PRODUCTS = (nnx.Linear, nnx.LinearGeneral, nnx.Einsum, nnx.Conv, nnx.ConvTranspose)


class TrainState(NamedTuple):
    parameters: nnx.State
    statistics: nnx.State  # all that is not learned by gradient, such as BatchNorm's running means
    moments: optax.OptState


Examples = tuple[Features, Array]  # standardised features and truth, with a row for each window


@jax.jit
def initial_state(parameters: nnx.State, statistics: nnx.State) -> TrainState:
    return TrainState(parameters, statistics, ADAM.init(parameters))


def first_state(network: nnx.Module) -> TrainState:
    return initial_state(*nnx.state(network, nnx.Param, ...))


def start(
    network: nnx.Module, devices: Devices, precision: str = "float32"
) -> tuple[nnx.GraphDef, TrainState]:
    """The network's structure for training, and its state before the first step on every device."""
    if precision != "float32":
        network = nnx.clone(network)
        network.set_attributes(*PRODUCTS, dtype=jnp.dtype(precision), raise_if_not_found=False)
    return nnx.graphdef(network), parallel.replicate(first_state(network), devices)


def loss_and_accuracy(target: Target, logits: Array, truth: Array) -> tuple[Array, Array]:
    """The accuracy is the share of windows with every answer right."""
    right = jnp.all(target.decide(logits) == truth, axis=-1)
    return target.loss(logits, truth), right.mean(dtype=logits.dtype)


def gradients(
    graph: nnx.GraphDef, target: Target, state: TrainState, batch: Examples
) -> tuple[nnx.State, nnx.State, Array]:
    """Gradients, new statistics and [objective, fused loss, accuracy] over all the devices' shares."""
    features, truth = batch

    def objective(parameters: nnx.State) -> tuple[Array, tuple]:
        network = nnx.merge(graph, parameters, state.statistics, copy=True)
        network.train()
        network = parallel.synchronised(network)
        output = jax.tree.map(lambda values: values.astype(jnp.float32), network(features))
        loss, accuracy = loss_and_accuracy(target, output.logits, truth)
        total = loss + sum(target.loss(logits, truth) for logits in output.branches.values())
        return total, (nnx.state(network, nnx.Not(nnx.Param)), jnp.stack([total, loss, accuracy]))

    grads, (statistics, scores) = jax.grad(objective, has_aux=True)(state.parameters)
    grads, scores = parallel.mean_over_devices((grads, scores))
    return grads, statistics, scores


def step(
    graph: nnx.GraphDef, target: Target, state: TrainState, batch: Examples, rate: Array | float
) -> tuple[TrainState, Array]:
    grads, statistics, scores = gradients(graph, target, state, batch)
    directions, moments = ADAM.update(grads, state.moments)
    parameters = jax.tree.map(lambda value, direction: value - rate * direction, state.parameters, directions)
    return TrainState(parameters, statistics, moments), scores


@lru_cache(maxsize=16)
def stepper(graph: nnx.GraphDef, target: Target, devices: Devices, fixed_trip_count: bool) -> Callable:
    """The program behind `advance`. The rates and the count are data, so it serves every epoch and seed."""

    def run(state: TrainState, examples: Examples, rates: Array, count: Array) -> tuple[TrainState, Array]:
        def body(index: Array, before: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            batch = jax.tree.map(lambda steps: steps[index], examples)
            state, scores = step(graph, target, before[0], batch, rates[index])
            after = state, before[1] + scores
            return (
                jax.tree.map(partial(jnp.where, index < count), after, before) if fixed_trip_count else after
            )

        trips = len(rates) if fixed_trip_count else count
        return jax.lax.fori_loop(0, trips, body, (state, jnp.zeros(3, jnp.float32)))

    return parallel.over_devices(run, devices)


def advance(
    graph: nnx.GraphDef,
    target: Target,
    devices: Devices,
    state: TrainState,
    examples: Examples,
    rates: np.ndarray,
) -> tuple[TrainState, Array]:
    """Take a step for each of the learning `rates`, without waiting for the devices.

    Args:
        state: Replicated. Its memory is reused.
        examples: `[device, step, row, ...]`, with `STEPS_PER_DISPATCH` steps of which the first are used.

    Returns:
        The new state, and the sum of the steps' scores, `[device, 3]`.
    """
    own = len(parallel.local(devices))
    schedule = np.tile(np.resize(rates, STEPS_PER_DISPATCH), (own, 1))
    program = stepper(graph, target, devices, backend.batching().fixed_trip_count)
    return program(state, examples, schedule, np.full(own, len(rates), np.int32))
