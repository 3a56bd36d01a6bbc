"""Both methods' features, inference and training step, as the trainer hands them to a GPU."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.plans.case import EVERY_TARGET, Budget, Case
from jaxbearing import backend
from jaxbearing.inference.batching import BLOCK
from jaxbearing.inference.forward import ScalingArrays, forward, window_features
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.base import Context, Method
from jaxbearing.training import parallel
from jaxbearing.training.stepper import (
    SCHEDULE_LENGTH,
    STEPS_PER_DISPATCH,
    Stepper,
    Work,
    joint_program_of,
    program_of,
)
from jaxbearing.training.steps import first_state

CLASSES = 10
WINDOWS = backend.GPU_BATCHING.windows  # in a batch, on each card
STEPS = STEPS_PER_DISPATCH
SEEDS = backend.MOST_SEEDS_TOGETHER
# MFFD's features are three transforms of up to 60 launches each. Inference may take twice that.
FEATURES, INFERENCE = Budget(180), Budget(360)
# The most launches of a step on one card, and on two. Release 0.3.0 took 438 and 598 for MFFD, 624 for its
# paper preset, and 258 and 342 for MTSF-FM. The budgets are below those, and a quarter below for MFFD.
STEP_LAUNCHES: dict[str, tuple] = {
    "MFFD": (MFFD(), 0.75 * 438, 0.75 * 598),
    "MFFD's paper preset": (MFFD.paper(), 623),
    "MTSF-FM": (MTSFFM(), 257, 341),
}


def _lowered(program: Any, devices: Sequence[jax.Device], *arguments: Any) -> jax.stages.Lowered:
    """Lower a `pmap` for arguments of these shapes on each card."""
    by_card = parallel.by_device(devices)

    def stacked(leaf: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((len(devices), *leaf.shape), leaf.dtype, sharding=by_card)

    return program.lower(*jax.tree.map(stacked, arguments))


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
    program = jax.pmap(partial(window_features, method), parallel.AXIS, devices=devices)
    return _lowered(program, devices, _floats(method.channel_count), *_batch(method), seeds)


def _inference(method: Method, devices: Sequence[jax.Device]) -> jax.stages.Lowered:
    """From raw windows to logits."""
    network = _network(method)
    network.eval()
    moments = {name: _floats(shape[-1]) for name, shape in _shapes(method).items()}
    scaling = ScalingArrays(_floats(method.channel_count), moments, moments)
    program = jax.pmap(partial(forward, method), parallel.AXIS, devices=devices)
    return _lowered(program, devices, network, scaling, *_batch(method))


def _dispatch(method: Method, devices: Sequence[jax.Device], seeds: int = 1) -> jax.stages.Lowered:
    """The trainer's own program, with the batch shared out among the cards."""
    network, rows = _network(method), (STEPS, method.recipe.batch_size // len(devices))
    stepper = Stepper.of(method, network, tuple(devices))
    state = jax.eval_shape(lambda network: stepper.packed(first_state(method, network)), network)
    features = {name: _floats(*rows, *shape) for name, shape in _shapes(method).items()}
    examples, count = (features, _floats(*rows, CLASSES)), jax.ShapeDtypeStruct((), np.int32)
    work = Work(state, examples, _floats(SCHEDULE_LENGTH), count)
    if seeds > 1:
        return _lowered(joint_program_of(stepper), devices, [work] * seeds)
    return _lowered(program_of(stepper), devices, *work)


def _lower(build: Callable, method: Method, devices: Sequence[jax.Device]) -> jax.stages.Lowered:
    with backend.forms("accelerator"):
        return build(method, devices)


def cases() -> Iterator[Case]:
    for name, (method, *most_launches) in STEP_LAUNCHES.items():
        is_default = method == type(method)()
        targets = EVERY_TARGET if is_default else EVERY_TARGET[:1]
        yield Case(f"{name}, features", partial(_lower, _features, method), FEATURES, targets)
        yield Case(f"{name}, inference", partial(_lower, _inference, method), INFERENCE, targets)
        for cards, launches in enumerate(most_launches, 1):
            yield Case(
                f"{name}, {STEPS} training steps on {'one card' if cards == 1 else 'two cards'}",
                partial(_lower, _dispatch, method),
                Budget(int(STEPS * launches), collectives=0 if cards == 1 else None),
                tuple(target for target in targets if target[1] == cards),
            )
        if is_default:  # Together, the seeds may take no more launches than two of them would alone.
            yield Case(
                f"{name}, {STEPS} training steps of {SEEDS} seeds together",
                partial(_lower, partial(_dispatch, seeds=SEEDS), method),
                Budget(int(2 * STEPS * most_launches[0])),
                targets[:1],
            )
