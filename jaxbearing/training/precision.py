"""Training with a network's products in a lower precision. The weights, norms and loss stay in float32."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxbearing import backend

PRODUCTS = (nnx.Linear, nnx.LinearGeneral, nnx.Einsum, nnx.Conv, nnx.ConvTranspose)


def in_precision(network: nnx.Module, precision: str) -> nnx.Module:
    """A copy whose products round their inputs and weights to that type.

    A CPU holds the rounded numbers in float32, on which XLA is up to twice as quick.
    """
    if precision == "float32":
        return network
    network = nnx.clone(network)
    for _, layer in nnx.iter_modules(network):
        if isinstance(layer, PRODUCTS) and backend.on_cpu():
            layer.promote_dtype = _Rounding(layer.promote_dtype, precision)
        elif isinstance(layer, PRODUCTS):
            layer.dtype = jnp.dtype(precision)
    return network


@dataclass(frozen=True)
class _Rounding:
    """A layer's `promote_dtype` that also rounds. It is a value, so that equal networks share a program."""

    promote: Callable
    precision: str

    def __call__(self, arrays: Any, /, **options: Any) -> Any:
        bits, (x, kernel, *others) = jnp.finfo(self.precision), self.promote(arrays, **options)
        return *(jax.lax.reduce_precision(each, bits.nexp, bits.nmant) for each in (x, kernel)), *others
