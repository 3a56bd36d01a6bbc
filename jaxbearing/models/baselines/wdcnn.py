"""WDCNN, a deep CNN with a wide first kernel (Zhang et al. 2017, Sensors 17(2):425)."""

from flax import nnx
from jax.nn import relu

from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.pooling import max_pool
from jaxbearing.models.baselines.blocks import BatchNorm, Encoder, Layer, flatten

# taps, stride, width, padding
LAYERS = ((64, 16, 16, 24), (3, 1, 32, 1), (3, 1, 64, 1), (3, 1, 64, 1), (3, 1, 64, 0))
SHORTEST = 1024  # samples that leave the last pool one output
WIDTH = 100


def wdcnn(length: int, channels: int, *, rngs: nnx.Rngs) -> Encoder:
    layers: list[Layer] = []
    for taps, stride, width, padding in LAYERS:
        conv = Conv(channels, width, taps, stride, padding=padding, use_bias=False, rngs=rngs)
        layers += [conv, BatchNorm(width, rngs=rngs), relu, max_pool]
        length, channels = ((length + 2 * padding - taps) // stride + 1) // 2, width
    hidden = nnx.Linear(length * channels, WIDTH, use_bias=False, rngs=rngs)
    return Encoder(*layers, flatten, hidden, BatchNorm(WIDTH, rngs=rngs), relu, width=WIDTH, rngs=rngs)
