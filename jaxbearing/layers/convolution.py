"""`nnx.Conv`, lowered to matrix products wherever those are quicker than `lax`'s convolution."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from flax import nnx
from flax.nnx.nn import dtypes
from jax import lax
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.layers.channels import per_example
from jaxbearing.layers.cpu.forms import matrix_form
from jaxbearing.layers.products import pointwise, tiled


def convolve(
    x: Array, kernel: Array, strides: Sequence[int], padding: str | Sequence, **options: Any
) -> Array:
    """`lax.conv_general_dilated` for channels-last arrays, as `nnx.Conv` calls it."""

    def stock(x: Array, kernel: Array) -> Array:
        return lax.conv_general_dilated(x, kernel, strides, padding, **options)

    def fenced(x: Array, kernel: Array) -> Array:
        return _channels_last(stock(_channels_last(x), kernel))

    if any(rate != 1 for rate in (*options["lhs_dilation"], *options["rhs_dilation"])):
        return stock(x, kernel)
    size, groups = kernel.shape[:-2], options["feature_group_count"]
    pairs = (
        lax.padtype_to_pads(x.shape[1:-1], size, strides, padding) if isinstance(padding, str) else padding
    )
    pads = tuple((int(pair[0]), int(pair[1])) for pair in pairs)

    # As a product, the kernel and its gradient need none of the changes of layout that cuDNN asks for.
    is_one_product = groups == 1 and size == tuple(strides) and set(pads) == {(0, 0)}
    if is_one_product and set(size) == {1}:
        return pointwise(x, kernel, options["precision"])
    if is_one_product and len(size) == 2:
        return tiled(x, kernel, options["precision"])
    on_cpu = matrix_form(x, kernel, tuple(strides), pads, groups)
    return backend.by_platform(x, kernel, cpu=on_cpu or stock, accelerator=fenced if groups > 1 else stock)


def _channels_last(x: Array) -> Array:
    """Hold an array to this layout in memory.

    On some cards cuDNN puts channels first. Otherwise that layout spreads to the neighbouring 1x1
    convolutions, whose products the XLA of jax 0.10 then fails to compile.
    """
    return lax.optimization_barrier(lax.collapse(x, 0, x.ndim - 1)).reshape(x.shape)


def _promoted(arrays: Any, /, **options: Any) -> Any:
    """Flax's promotion of the input, kernel and bias to one type. The bias also gets its cheaper gradient."""
    x, kernel, bias = dtypes.promote_dtype(arrays, **options)
    return x, kernel, None if bias is None else per_example(bias, x)


Conv = partial(nnx.Conv, conv_general_dilated=convolve, promote_dtype=_promoted)
