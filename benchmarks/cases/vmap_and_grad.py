"""Each transform under `vmap` and `grad`, against its own direct call."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp

from benchmarks.cases._transforms import TRANSFORMS, noise
from benchmarks.harness import Peer, Workload

SIGNALS, SAMPLES = 1000, 2048
MEMORY_GOAL = 100e6
# A gradient runs the transform for the loss, again for each chunk, then backwards at up to twice the cost.
VMAP_GOAL, GRAD_GOAL = 0.8, 0.2


def gradient(transform: Callable) -> Callable:
    return jax.jit(jax.grad(lambda x: jnp.abs(transform(x)).sum()))


def workloads(quick: bool) -> Iterator[Workload]:
    x = noise(SIGNALS, SAMPLES)
    for name in ["spectrogram"] if quick else TRANSFORMS:
        transform, size = TRANSFORMS[name], f"{SIGNALS} x {SAMPLES}"
        prepare = partial(partial, transform, x)
        mapped = partial(jax.vmap(transform), x)
        peer = Peer("direct call", prepare, VMAP_GOAL, 1e-5, is_rival=False)
        yield Workload(f"vmap of {name}, {size}", mapped, [peer], SIGNALS, memory_goal=MEMORY_GOAL)
        derived = partial(gradient(transform), x)
        peer = Peer("value alone", prepare, GRAD_GOAL, error=None, is_rival=False)
        yield Workload(f"grad of {name}, {size}", derived, [peer], SIGNALS)
