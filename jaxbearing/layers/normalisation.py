"""Batch normalisation."""

from functools import partial

from flax import nnx

BatchNorm = partial(nnx.BatchNorm, momentum=0.9)
