"""The compiled part of training: many steps in one dispatch, on every device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.methods.targets import Target
from jaxbearing.training import parallel
from jaxbearing.training.parallel import Devices
from jaxbearing.training.steps import Examples, TrainState, step

STEPS_PER_DISPATCH = 16
# The layers that round their inputs and weights to a lower precision. Norms and the loss never do.
PRODUCTS = (nnx.Linear, nnx.LinearGeneral, nnx.Einsum, nnx.Conv, nnx.ConvTranspose)


@dataclass(frozen=True)
class Stepper:
    """Trains one kind of network. Equal steppers share one program, which serves every epoch and seed.

    Attributes:
        layout: The tree of the parameters, whose shapes and types are the `leaves`.
    """

    graph: nnx.GraphDef
    target: Target
    devices: Devices
    batching: backend.Batching
    layout: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]

    @classmethod
    def of(cls, network: nnx.Module, target: Target, devices: Devices, precision: str = "float32") -> Self:
        if precision != "float32":
            network = nnx.clone(network)
            network.set_attributes(*PRODUCTS, dtype=jnp.dtype(precision), raise_if_not_found=False)
        weights, layout = jax.tree.flatten(nnx.state(network, nnx.Param))
        leaves = tuple(jax.ShapeDtypeStruct(weight.shape, weight.dtype) for weight in weights)
        return cls(nnx.graphdef(network), target, devices, backend.batching(), layout, leaves)

    def replicate(self, state: TrainState) -> TrainState:
        """The state as `advance` takes it, on every device."""
        return parallel.replicate(self.packed(state), self.devices)

    def first_copy(self, replicated: TrainState) -> TrainState:
        """Undo `replicate`."""
        state = parallel.first_copy(replicated)
        return _unpacked(self, state) if self.batching.packs_weights else state

    def advance(self, state: TrainState, examples: Examples, rates: np.ndarray) -> tuple[TrainState, Array]:
        """Take a step for each of the learning `rates`, without waiting for the devices.

        Args:
            state: Replicated. Its memory is reused.
            examples: `[device, step, row, ...]`, with `STEPS_PER_DISPATCH` steps of which the first are used.

        Returns:
            The new state, and the sum of the steps' scores, `[device, 3]`.
        """
        own = len(parallel.local(self.devices))
        schedule = np.tile(np.resize(rates, STEPS_PER_DISPATCH), (own, 1))
        with backend.own_forms():
            return program_of(self)(state, examples, schedule, np.full(own, len(rates), np.int32))

    def packed(self, state: TrainState) -> TrainState:
        return _packed(state) if self.batching.packs_weights else state

    def unpack(self, parameters: Any) -> Any:
        if not self.batching.packs_weights:
            return parameters
        like = jax.tree.unflatten(self.layout, [jnp.zeros_like(leaf) for leaf in self.leaves])
        return ravel_pytree(like)[1](parameters)


@jax.jit
def _packed(state: TrainState) -> TrainState:
    return _converted(lambda parameters: ravel_pytree(parameters)[0], state)


@partial(jax.jit, static_argnums=0)
def _unpacked(stepper: Stepper, state: TrainState) -> TrainState:
    return _converted(stepper.unpack, state)


def _converted(convert: Callable, state: TrainState) -> TrainState:
    """Apply `convert` to the parameters and to each of Adam's moments."""
    moments = state.moments._replace(mu=convert(state.moments.mu), nu=convert(state.moments.nu))
    return TrainState(convert(state.parameters), state.statistics, moments)


@lru_cache(maxsize=16)
def program_of(stepper: Stepper) -> Any:
    def run(state: TrainState, examples: Examples, rates: Array, count: Array) -> tuple[TrainState, Array]:
        def take_step(index: Array, before: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            batch = jax.tree.map(lambda steps: steps[index], examples)
            state, scores = step(
                stepper.graph, stepper.target, before[0], batch, rates[index], stepper.unpack
            )
            return state, before[1] + scores

        def discard_surplus(index: Array, before: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
            return jax.tree.map(partial(jnp.where, index < count), take_step(index, before), before)

        start = state, jnp.zeros(3, jnp.float32)
        if stepper.batching.fixed_trip_count:
            return jax.lax.fori_loop(0, len(rates), discard_surplus, start)
        return jax.lax.fori_loop(0, count, take_step, start)

    return parallel.over_devices(run, stepper.devices)
