"""A long short-term memory (Hochreiter and Schmidhuber 1997), with a forget gate."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn import sigmoid
from jaxtyping import Array, Float


class LSTM(nnx.Module):
    """One layer. The embedding is the mean of its outputs, since an impact may fall anywhere."""

    def __init__(self, channels: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.from_input = nnx.Linear(channels, 4 * width, rngs=rngs)
        self.from_state = nnx.Linear(width, 4 * width, use_bias=False, rngs=rngs)
        self.width = width

    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch width"]:
        def step(state: tuple[Array, Array], drive: Array) -> tuple[tuple[Array, Array], Array]:
            output, cell = state
            write, keep, value, read = jnp.split(drive + self.from_state(output), 4, axis=-1)
            cell = sigmoid(keep) * cell + sigmoid(write) * jnp.tanh(value)
            output = sigmoid(read) * jnp.tanh(cell)
            return (output, cell), output

        drives = self.from_input(x.swapaxes(0, 1))
        zeros = jnp.zeros_like(drives[0, :, : self.width])
        return jax.lax.scan(step, (zeros, zeros), drives)[1].mean(axis=0)
