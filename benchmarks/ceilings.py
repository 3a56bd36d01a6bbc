"""The most that JAX's device does: in a large matrix product, and in a pass over memory."""

from time import perf_counter

import jax
import jax.numpy as jnp

MATRIX_SIDE = 2048
STREAM_NUMBERS = 2**26  # far more than any cache holds
REPEATS = 6


def flops_per_second() -> float:
    """In full float32 precision."""
    side = MATRIX_SIDE * (1 if jax.default_backend() == "cpu" else 4)
    square = jax.jit(lambda a: jnp.matmul(a, a, precision="highest"))
    return 2 * side**3 / _best_seconds(square, jnp.full((side, side), 1 / side))


def bytes_per_second() -> float:
    """Read and written. Updating in place leaves page faults out."""
    numbers = jnp.ones(STREAM_NUMBERS)
    return 2 * numbers.nbytes / _best_seconds(jax.jit(lambda a: a + 1, donate_argnums=0), numbers)


def _best_seconds(update: jax.stages.Wrapped, array: jax.Array) -> float:
    times = []
    for _ in range(REPEATS):
        start = perf_counter()
        array = update(array).block_until_ready()
        times.append(perf_counter() - start)
    return min(times)
