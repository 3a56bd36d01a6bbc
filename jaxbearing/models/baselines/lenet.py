"""LeNet-5 (LeCun et al. 1998), in its usual modern form with ReLU and max pools."""

from flax import nnx
from jax.nn import relu

from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.pooling import max_pool
from jaxbearing.models.baselines.blocks import Encoder, flatten

SMALLEST = 12  # pixels each way that leave the last pool one output


def lenet5(rows: int, columns: int, channels: int, *, rngs: nnx.Rngs) -> Encoder:
    first = Conv(channels, 6, (5, 5), rngs=rngs)
    second = Conv(6, 16, (5, 5), padding="VALID", rngs=rngs)
    pixels = (rows // 4 - 2) * (columns // 4 - 2)
    hidden = (nnx.Linear(16 * pixels, 120, rngs=rngs), relu, nnx.Linear(120, 84, rngs=rngs), relu)
    return Encoder(first, relu, max_pool, second, relu, max_pool, flatten, *hidden, width=84, rngs=rngs)
