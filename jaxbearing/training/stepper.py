"""The compiled part of training: many steps in one dispatch, on every device."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import itemgetter
from threading import Lock
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from cachetools import LRUCache, cached
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxbearing import backend, worker
from jaxbearing.inference.batching import padded
from jaxbearing.methods.base import Method, overrides
from jaxbearing.training import parallel
from jaxbearing.training.parallel import Devices
from jaxbearing.training.precision import in_precision
from jaxbearing.training.steps import Examples, TrainState, step

STEPS_PER_DISPATCH = 16
PROGRAMS_KEPT = 64
SCHEDULE_LENGTH = 2**15  # steps, at least
STEP_SETTINGS = ("weight_decay", "clip_norm", "label_smoothing", "class_weights")  # of a recipe


class Work(NamedTuple):
    """The steps of one dispatch.

    Attributes:
        state: Replicated.
        examples: `[device, step, row, ...]`, with `STEPS_PER_DISPATCH` steps, of which the first are taken.
        rates: From `Stepper.schedule`.
        steps: How many to take.
    """

    state: TrainState
    examples: Examples
    rates: Array
    steps: Any


@dataclass(frozen=True)
class Stepper:
    """Trains one kind of network. Equal steppers share one program, which serves every epoch and seed.

    Attributes:
        rules: All of the method that a step depends on, besides the network.
        fixed_trip_count: As in `backend.Batching`.
        packs_weights: Whether the weights are one vector, and each of Adam's moments too. Every separate
            array costs a launch on a GPU, and a loop to compile on a CPU.
        layout: The tree of the parameters, whose shapes and types are the `leaves`.
    """

    method: Method = field(compare=False)
    rules: Hashable
    graph: nnx.GraphDef
    devices: Devices
    fixed_trip_count: bool
    packs_weights: bool
    layout: Any
    leaves: tuple[jax.ShapeDtypeStruct, ...]

    @classmethod
    def of(cls, method: Method, network: nnx.Module, devices: Devices) -> Self:
        recipe, fixed_trip_count = method.recipe, backend.batching().fixed_trip_count
        network = in_precision(network, recipe.precision)
        rules: Hashable = (method.target, *(getattr(recipe, name) for name in STEP_SETTINGS))
        if overrides(method, "loss") or overrides(method, "optimizer"):
            rules = method
        packs_weights = not overrides(method, "optimizer")  # LAMB, say, treats each array by itself.
        weights, layout = jax.tree.flatten(nnx.state(network, nnx.Param))
        leaves = tuple(jax.ShapeDtypeStruct(weight.shape, weight.dtype) for weight in weights)
        return cls(
            method, rules, nnx.graphdef(network), devices, fixed_trip_count, packs_weights, layout, leaves
        )

    def schedule(self, rates: np.ndarray) -> Array:
        """Every step's learning rate, on every device. It is padded, so that runs share their program."""
        size = max(SCHEDULE_LENGTH, 2 ** (len(rates) - 1).bit_length())
        return parallel.replicate(padded(rates, size), self.devices)

    def replicate(self, state: TrainState) -> TrainState:
        """The state as `advance` takes it, on every device."""
        return parallel.replicate(self.packed(state), self.devices)

    def first_copy(self, replicated: TrainState) -> TrainState:
        """Undo `replicate`."""
        state = parallel.first_copy(replicated)
        return _unpacked(self, state) if self.packs_weights else state

    def advance(self, work: Work) -> tuple[TrainState, Array]:
        """Take the steps without waiting for the devices, reusing the memory of the work's state.

        Returns:
            The new state, and the sum of the steps' scores, `[device, 3]`.
        """
        program = program_of(self, shares_cores=worker.current.get() is not None)
        with backend.own_forms():
            return program(*self._for_each_device(work))

    def advance_together(self, works: Sequence[Work]) -> list[tuple[TrainState, Array]]:
        """Do what `advance` does for each of several seeds, in one program."""
        if len(works) == 1:
            return [self.advance(works[0])]
        with backend.own_forms():
            return joint_program_of(self)([self._for_each_device(work) for work in works])

    def _for_each_device(self, work: Work) -> Work:
        return work._replace(steps=np.full(len(parallel.local(self.devices)), work.steps, np.int32))

    def packed(self, state: TrainState) -> TrainState:
        return _packed(state) if self.packs_weights else state

    def unpack(self, parameters: Any) -> Any:
        if not self.packs_weights:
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

    def is_adam(node: Any) -> bool:
        return isinstance(node, optax.ScaleByAdamState)

    def converted(node: Any) -> Any:
        return node._replace(mu=convert(node.mu), nu=convert(node.nu)) if is_adam(node) else node

    moments = jax.tree.map(converted, state.optimizer, is_leaf=is_adam)
    return TrainState(convert(state.parameters), state.statistics, moments)


@cached(LRUCache(PROGRAMS_KEPT), lock=Lock())  # Unlike `lru_cache`, it gives racing threads the same program.
def program_of(stepper: Stepper, *, shares_cores: bool = False) -> Any:
    def train(*work: Any) -> tuple[TrainState, Array]:
        return _take_steps(stepper, Work(*work))

    is_cpu = stepper.devices[0].platform == "cpu"
    options = backend.step_options(shares_cores=shares_cores) if is_cpu else None
    return parallel.over_devices(train, stepper.devices, options)


@lru_cache(maxsize=PROGRAMS_KEPT)
def joint_program_of(stepper: Stepper) -> Any:
    def train_together(works: list[Work]) -> list[tuple[TrainState, Array]]:
        stacked = jax.tree.map(lambda *seeds: jnp.stack(seeds), *works)
        results = jax.vmap(partial(_take_steps, stepper))(stacked)
        return [jax.tree.map(itemgetter(seed), results) for seed in range(len(works))]

    return parallel.over_devices(train_together, stepper.devices, donate=False)


def _take_steps(stepper: Stepper, work: Work) -> tuple[TrainState, Array]:
    def take_step(index: Array, before: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        batch = jax.tree.map(lambda steps: steps[index], work.examples)
        state, scores = step(stepper.graph, stepper.method, before[0], batch, work.rates, stepper.unpack)
        return state, before[1] + scores

    def discard_surplus(index: Array, before: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        return jax.tree.map(partial(jnp.where, index < work.steps), take_step(index, before), before)

    start = work.state, jnp.zeros(3, jnp.float32)
    if stepper.fixed_trip_count:
        return jax.lax.fori_loop(0, STEPS_PER_DISPATCH, discard_surplus, start)
    return jax.lax.fori_loop(0, work.steps, take_step, start)
