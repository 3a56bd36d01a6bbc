"""Each transform in forward mode and along its first axis, against its own direct call.

The convolutions with a gradient of their own are timed in forward mode against Flax's.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
from flax import nnx

from benchmarks.cases._transforms import TRANSFORMS, noise
from benchmarks.cases.vmap_and_grad import GRAD_GOAL, MEMORY_GOAL, SAMPLES, SIGNALS
from benchmarks.harness import Peer, Workload
from jaxbearing.layers import Conv

AXIS_GOAL = 0.5  # The input and the result are each copied once more.
# The input's shape, the kernel's size and the groups of channels.
CONVOLUTIONS = {
    "1-D": ((32, 1024, 32), (16,), 1),
    "3x3": ((32, 32, 32, 32), (3, 3), 1),
    "depthwise": ((32, 32, 32, 32), (3, 3), 32),
}


def tangent(function: Callable) -> Callable:
    return jax.jit(lambda x: jax.jvp(function, (x,), (x,))[1])


def convolution_tangent(kind: Any, shape: tuple[int, ...], size: tuple[int, ...], groups: int) -> Callable:
    layer = kind(shape[-1], shape[-1], size, feature_group_count=groups, rngs=nnx.Rngs(0))
    graph, weights = nnx.split(layer)
    derivative = tangent(lambda both: nnx.merge(graph, both[0])(both[1]))
    return partial(derivative, (weights, jax.random.normal(jax.random.key(0), shape)))


def workloads(quick: bool) -> Iterator[Workload]:
    x, size = noise(SIGNALS, SAMPLES), f"{SIGNALS} x {SAMPLES}"
    for name in ["spectrogram"] if quick else TRANSFORMS:
        transform = TRANSFORMS[name]
        direct = partial(Peer, "direct call", partial(partial, transform, x), error=None, is_rival=False)
        forward, peer = partial(tangent(transform), x), direct(GRAD_GOAL)
        yield Workload(f"jvp of {name}, {size}", forward, [peer], SIGNALS, memory_goal=MEMORY_GOAL)
        yield Workload(
            f"{name} along axis 0, {size}", partial(transform, x.T, axis=0), [direct(AXIS_GOAL)], SIGNALS
        )
    for name, layout in CONVOLUTIONS.items():
        peer = Peer("nnx.Conv", partial(convolution_tangent, nnx.Conv, *layout), 1, 1e-4, is_rival=False)
        yield Workload(
            f"jvp of a {name} convolution", convolution_tangent(Conv, *layout), [peer], layout[0][0]
        )
