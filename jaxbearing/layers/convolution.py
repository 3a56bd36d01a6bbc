"""`nnx.Conv`, lowered to matrix products on a CPU and left to `lax` (cuDNN) elsewhere."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from flax import nnx
from jax import lax
from jaxtyping import Array

from jaxbearing.layers.conv1d import conv1d
from jaxbearing.layers.conv3x3 import conv3x3
from jaxbearing.layers.depthwise import depthwise
from jaxbearing.layers.patches import conv2d, pointwise, tiled


def _matrix_form(
    x: Array, kernel: Array, strides: tuple[int, ...], padding: str | Sequence, groups: int
) -> Callable[[Array, Array], Array] | None:
    size = kernel.shape[:-2]
    pairs = (
        lax.padtype_to_pads(x.shape[1:-1], size, strides, padding) if isinstance(padding, str) else padding
    )
    pads = tuple((int(pair[0]), int(pair[1])) for pair in pairs)
    centred = all(k % 2 and p == (k // 2,) * 2 for k, p in zip(size, pads, strict=True))
    keeps_size = centred and set(strides) == {1}
    within_kernel = all(0 <= side < k for k, pair in zip(size, pads, strict=True) for side in pair)

    if groups > 1:
        is_depthwise = len(size) == 2 and centred and groups == x.shape[-1] == kernel.shape[-1]
        return (lambda x, kernel: depthwise(x, kernel[:, :, 0], strides)) if is_depthwise else None
    if keeps_size and set(size) == {1}:
        return pointwise
    if len(size) == 1 and min(pads[0]) >= 0:
        return lambda x, kernel: conv1d(x, kernel, strides[0], pads[0])
    if keeps_size and size == (3, 3):
        return conv3x3
    if size == strides and pads == ((0, 0),) * 2:
        return tiled
    if len(size) == 2 and within_kernel:
        return lambda x, kernel: conv2d(x, kernel, strides, pads)
    return None


def convolve(
    x: Array, kernel: Array, strides: Sequence[int], padding: str | Sequence, **options: Any
) -> Array:
    """`lax.conv_general_dilated` for channels-last arrays, as `nnx.Conv` calls it."""

    def stock(x: Array, kernel: Array) -> Array:
        return lax.conv_general_dilated(x, kernel, strides, padding, **options)

    dilated = any(rate != 1 for rate in (*options["lhs_dilation"], *options["rhs_dilation"]))
    fast = (
        None if dilated else _matrix_form(x, kernel, tuple(strides), padding, options["feature_group_count"])
    )
    return lax.platform_dependent(x, kernel, cpu=fast, default=stock) if fast else stock(x, kernel)


Conv = partial(nnx.Conv, conv_general_dilated=convolve)
