"""First weights for a whole network at once."""

import math
from itertools import accumulate

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from jaxbearing.layers.cpu.barrier import unfused

LECUN, HE = 1.0, 2.0  # a kernel's variance times its inputs


def draw_kernels(network: nnx.Module, variance: float, rngs: nnx.Rngs) -> None:
    """Replace every kernel from one draw. Under `jit` that spares compiling a generator for each layer."""
    kernels = [m.kernel for _, m in nnx.iter_modules(network) if isinstance(m, nnx.Conv | nnx.Linear)]
    *cuts, total = accumulate(kernel.size for kernel in kernels)
    draw = nnx.initializers.variance_scaling(variance, "fan_in", "truncated_normal")

    def share_out(values: Array) -> list[Array]:
        parts = zip(jnp.split(values[0], cuts), (kernel.shape for kernel in kernels), strict=True)
        return [part.reshape(shape) * math.prod(shape[:-1]) ** -0.5 for part, shape in parts]

    drawn = unfused(share_out, draw(rngs.params(), (1, total), jnp.float32))
    for kernel, values in zip(kernels, drawn, strict=True):
        kernel[...] = values
