"""`nnx.Conv`, lowered to matrix products wherever those are quicker than `lax`'s convolution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flax import nnx
from flax.nnx.nn import dtypes
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing import backend
from jaxbearing.errors import ArgumentError, require
from jaxbearing.layers import checks
from jaxbearing.layers.channels import per_example
from jaxbearing.layers.cpu.forms import matrix_form
from jaxbearing.layers.cpu.precision import in_float32
from jaxbearing.layers.products import pointwise, tiled

PADDINGS = ("SAME", "VALID", "CAUSAL", "CIRCULAR", "REFLECT")


class Conv(nnx.Conv):
    """Convolve `[..., *space, in_features]` to `[..., *space, out_features]`, as `nnx.Conv` does.

    The weights, their first values and the results are Flax's. Only the lowering differs.

    Args:
        in_features: The channels of the input.
        out_features: The channels of the result.
        kernel_size: A number for a series, or one number for each axis of space, such as (3, 3).
        strides: One number for all the axes of space, or one for each.
        padding: "SAME", "VALID", "CAUSAL", "CIRCULAR", "REFLECT", a number of zeros for every side, or
            (before, after) for each axis.
        feature_group_count: Into how many separate groups the channels fall.
        dtype: Of the computation and the result. By default that of the input and the weights.
        rngs: For the first weights.
        options: The other arguments of `nnx.Conv`, such as `use_bias` and `kernel_dilation`.

    >>> Conv(1, 8, 16, strides=2, rngs=nnx.Rngs(0))(np.ones((4, 100, 1))).shape
    (4, 50, 8)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] | None = 1,
        *,
        padding: str | int | Sequence = "SAME",
        feature_group_count: int = 1,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
        **options: Any,
    ) -> None:
        inputs, outputs = (
            checks.as_size("in_features", in_features),
            checks.as_size("out_features", out_features),
        )
        size = checks.as_sizes("kernel_size", kernel_size if np.iterable(kernel_size) else [kernel_size])
        steps = checks.as_repeated_sizes("strides", 1 if strides is None else strides, len(size))
        groups = checks.as_size("feature_group_count", feature_group_count)
        divides = inputs % groups == outputs % groups == 0
        require(divides, "feature_group_count", groups, f"a divisor of both {inputs} and {outputs}")
        _check_padding(padding, len(size))
        checks.check_options(dtype, rngs)
        options = {"conv_general_dilated": convolve, "promote_dtype": _promoted, **options}
        super().__init__(
            inputs,
            outputs,
            size,
            steps if np.iterable(strides) else steps[0],
            padding=padding,
            feature_group_count=groups,
            dtype=dtype,
            rngs=rngs,
            **options,
        )

    def __call__(self, inputs: ArrayLike, out_sharding: Any = None) -> Array:
        space = checks.space_axes(len(self.kernel_size))
        x = checks.as_input(self, inputs, "...", *space, self.in_features)
        return super().__call__(x, out_sharding)


def _check_padding(padding: Any, axes: int) -> None:
    names = [name for name in PADDINGS if name != "CAUSAL" or axes == 1]
    if isinstance(padding, str):
        is_valid = padding in (*names, "SAME_LOWER")
    elif isinstance(padding, Sequence):
        is_pair = [
            isinstance(sides, int) or (isinstance(sides, tuple) and len(sides) == 2) for sides in padding
        ]
        is_valid = len(padding) == axes and all(is_pair)
    else:
        is_valid = isinstance(padding, int)
    require(is_valid, "padding", padding, f"one of {', '.join(names)}, a number, or a pair for each axis")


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
    for length, taps, pad in zip(x.shape[1:-1], size, pads, strict=True):
        if isinstance(length, int) and length + sum(pad) < taps:
            raise ArgumentError(f"a kernel of size {size} does not fit an input of {x.shape[1:-1]}; pad it")

    # As a product, the kernel and its gradient need none of the changes of layout that cuDNN asks for.
    is_one_product = groups == 1 and size == tuple(strides) and set(pads) == {(0, 0)}
    if is_one_product and set(size) == {1}:
        return pointwise(x, kernel, options["precision"])
    if is_one_product and len(size) == 2:
        return tiled(x, kernel, options["precision"])
    on_cpu = matrix_form(x, kernel, tuple(strides), pads, groups)
    return backend.by_platform(
        x, kernel, cpu=in_float32(on_cpu or stock), accelerator=fenced if groups > 1 else stock
    )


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
