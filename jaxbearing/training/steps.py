"""One training step: the loss, its gradients over all devices, and the optimiser's update."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from jaxbearing.errors import ArgumentError
from jaxbearing.methods.base import Features, Method, overrides
from jaxbearing.methods.targets import TARGETS, Target
from jaxbearing.training import parallel


class TrainState(NamedTuple):
    parameters: nnx.State
    statistics: nnx.State  # all that is not learned by gradient, such as BatchNorm's running means
    optimizer: optax.OptState


Examples = tuple[Features, Array]  # standardised features and truth, with a row for each window


def optimizer_of(method: Method, rates: Array) -> optax.GradientTransformationExtraArgs:
    """The method's optimiser, with the recipe's clipping before it and its weight decay after it."""

    def schedule(step: Any) -> Array:
        return rates.at[step].get(mode="clip")

    own, recipe = method.optimizer(schedule), method.recipe
    if not isinstance(own, optax.GradientTransformation):
        raise ArgumentError(
            f"optimizer() must return an optax.GradientTransformation, got {type(own).__name__}"
        )
    parts = [own]
    if recipe.clip_norm:
        parts.insert(0, optax.clip_by_global_norm(recipe.clip_norm))
    if recipe.weight_decay:
        parts.append(optax.add_decayed_weights(lambda step: -recipe.weight_decay * schedule(step)))
    return optax.chain(*parts)


def initial_state(method: Method, parameters: nnx.State, statistics: nnx.State) -> TrainState:
    def start(parameters: nnx.State) -> optax.OptState:
        return optimizer_of(method, jnp.ones(1)).init(parameters)

    if overrides(method, "optimizer"):
        return TrainState(parameters, statistics, jax.jit(start)(parameters))
    # Adam starts from zeros, and NumPy's need no compiling.
    zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(start, parameters))
    return TrainState(parameters, statistics, zeros)


def first_state(method: Method, network: nnx.Module) -> TrainState:
    return initial_state(method, *nnx.state(network, nnx.Param, ...))


def loss_and_accuracy(target: Target, logits: Array, truth: Array) -> tuple[Array, Array]:
    """The plain cross entropy, and the share of windows with every answer right."""
    right = jnp.all(target.decide(logits) == truth, axis=-1)
    return target.loss(logits, truth), right.mean(dtype=logits.dtype)


def _as_it_is(parameters: Any) -> Any:
    return parameters


def gradients(
    graph: nnx.GraphDef, method: Method, state: TrainState, batch: Examples, unpack: Callable = _as_it_is
) -> tuple[nnx.State, nnx.State, Array]:
    """Gradients, new statistics and [objective, fused loss, accuracy] over all the devices' shares."""
    features, truth = batch

    def objective(parameters: Any) -> tuple[Array, tuple]:
        network = nnx.merge(graph, unpack(parameters), state.statistics, copy=True)
        network.train()
        network = parallel.synchronised(network)
        output = jax.tree.map(lambda values: values.astype(jnp.float32), network(features))
        loss, accuracy = loss_and_accuracy(TARGETS[method.target], output.logits, truth)
        # A loss of the user's own may compare windows with each other, and so it sees the whole batch.
        seen = parallel.whole_batch((output, truth)) if overrides(method, "loss") else (output, truth)
        total = method.loss(*seen)
        if jnp.shape(total) != ():
            raise ArgumentError(f"loss() must return a scalar, such as a mean, got shape {jnp.shape(total)}")
        return total, (nnx.state(network, nnx.Not(nnx.Param)), jnp.stack([total, loss, accuracy]))

    grads, (statistics, scores) = jax.grad(objective, has_aux=True)(state.parameters)
    grads, scores = parallel.mean_over_devices((grads, scores))
    return grads, statistics, scores


def step(
    graph: nnx.GraphDef,
    method: Method,
    state: TrainState,
    batch: Examples,
    rates: Array,
    unpack: Callable = _as_it_is,
) -> tuple[TrainState, Array]:
    """`rates` has the learning rate of every step. `unpack` undoes the packing of the parameters."""
    grads, statistics, scores = gradients(graph, method, state, batch, unpack)
    optimizer = optimizer_of(method, rates)
    updates, optimizer_state = optimizer.update(grads, state.optimizer, state.parameters, value=scores[0])
    return TrainState(optax.apply_updates(state.parameters, updates), statistics, optimizer_state), scores
