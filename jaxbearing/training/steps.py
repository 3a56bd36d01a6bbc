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

from jaxbearing.method import Features
from jaxbearing.training import parallel
from jaxbearing.training.targets import Target

ADAM = optax.scale_by_adam()
STEPS_PER_DISPATCH = 16
# The layers that round their inputs and weights to a lower precision. Norms and the loss never do.
PRODUCTS = (nnx.Linear, nnx.LinearGeneral, nnx.Einsum, nnx.Conv, nnx.ConvTranspose)


class TrainState(NamedTuple):
    parameters: nnx.State
    statistics: nnx.State  # all that is not learned by gradient, such as BatchNorm's running means
    moments: optax.OptState


Examples = tuple[Features, Array]  # features and truth, a row for each window


@jax.jit
def initial_state(parameters: nnx.State, statistics: nnx.State) -> TrainState:
    return TrainState(parameters, statistics, ADAM.init(parameters))


def first_state(network: nnx.Module) -> TrainState:
    return initial_state(*nnx.state(network, nnx.Param, ...))


def start(
    network: nnx.Module, devices: tuple[jax.Device, ...], precision: str = "float32"
) -> tuple[nnx.GraphDef, TrainState]:
    """The network's structure for training, and its state before the first step on every device."""
    if precision != "float32":
        network = nnx.clone(network)
        network.set_attributes(*PRODUCTS, dtype=jnp.dtype(precision), raise_if_not_found=False)
    return nnx.graphdef(network), parallel.replicate(first_state(network), devices)


@partial(jax.jit, static_argnums=0)
def judge(target: Target, logits: Array, truth: Array) -> tuple[Array, Array]:
    """The loss, and the share of windows with every answer right."""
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
        parallel.synchronise(network)
        output = jax.tree.map(lambda values: values.astype(jnp.float32), network(features))
        loss, accuracy = judge(target, output.logits, truth)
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
def _stepper(graph: nnx.GraphDef, target: Target, devices: tuple[jax.Device, ...]) -> Callable:
    # The rates and the count are data, so one program serves every epoch and seed.
    def run(state: TrainState, examples: Examples, picks: Array, rates: Array, count: Array) -> tuple:
        def body(index: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            batch = jax.tree.map(lambda rows: rows[picks[index]], examples)
            state, scores = step(graph, target, carry[0], batch, rates[index])
            return state, carry[1] + scores

        return jax.lax.fori_loop(0, count, body, (state, jnp.zeros(3, jnp.float32)))

    return parallel.over_devices(run, devices)


def advance(
    graph: nnx.GraphDef,
    target: Target,
    devices: tuple[jax.Device, ...],
    state: TrainState,
    examples: Examples,
    picks: np.ndarray,
    rates: np.ndarray,
) -> tuple[TrainState, np.ndarray]:
    """Up to `STEPS_PER_DISPATCH` steps on a replicated state, which is used up; and their summed scores.

    Step `i` learns from the rows `picks[i]`, shared out among this process's devices, at `rates[i]`.
    """
    own = len(parallel.local(devices))
    shares = np.resize(picks, (STEPS_PER_DISPATCH, own, picks.shape[1] // own)).swapaxes(0, 1)
    schedule = np.tile(np.resize(rates, STEPS_PER_DISPATCH), (own, 1))
    count = np.full(own, len(picks), np.int32)
    state, scores = _stepper(graph, target, devices)(state, examples, shares, schedule, count)
    return state, np.asarray(scores)[0]
