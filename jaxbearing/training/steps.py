"""One training step: the loss, its gradients over all devices, and Adam's update."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from jaxbearing.methods.base import Features
from jaxbearing.methods.targets import Target
from jaxbearing.training import parallel

ADAM = optax.scale_by_adam()


class TrainState(NamedTuple):
    parameters: nnx.State
    statistics: nnx.State  # all that is not learned by gradient, such as BatchNorm's running means
    moments: Any  # Adam's state


Examples = tuple[Features, Array]  # standardised features and truth, with a row for each window


def initial_state(parameters: nnx.State, statistics: nnx.State) -> TrainState:
    # Adam starts from zeros, and NumPy's need no compiling.
    moments = jax.tree.map(
        lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(ADAM.init, parameters)
    )
    return TrainState(parameters, statistics, moments)


def first_state(network: nnx.Module) -> TrainState:
    return initial_state(*nnx.state(network, nnx.Param, ...))


def loss_and_accuracy(target: Target, logits: Array, truth: Array) -> tuple[Array, Array]:
    """The accuracy is the share of windows with every answer right."""
    right = jnp.all(target.decide(logits) == truth, axis=-1)
    return target.loss(logits, truth), right.mean(dtype=logits.dtype)


def _as_it_is(parameters: Any) -> Any:
    return parameters


def gradients(
    graph: nnx.GraphDef, target: Target, state: TrainState, batch: Examples, unpack: Callable = _as_it_is
) -> tuple[nnx.State, nnx.State, Array]:
    """Gradients, new statistics and [objective, fused loss, accuracy] over all the devices' shares."""
    features, truth = batch

    def objective(parameters: Any) -> tuple[Array, tuple]:
        network = nnx.merge(graph, unpack(parameters), state.statistics, copy=True)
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
    graph: nnx.GraphDef,
    target: Target,
    state: TrainState,
    batch: Examples,
    rate: Array | float,
    unpack: Callable = _as_it_is,
) -> tuple[TrainState, Array]:
    """`unpack` gives the network's parameters from those in the state, where they are one vector."""
    grads, statistics, scores = gradients(graph, target, state, batch, unpack)
    directions, moments = ADAM.update(grads, state.moments)
    parameters = jax.tree.map(lambda value, direction: value - rate * direction, state.parameters, directions)
    return TrainState(parameters, statistics, moments), scores
