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


def _pointwise(x: Array, kernel: Array) -> Array:
    # Flattened, since XLA transposes for a gradient that sums over several axes.
    channels, features = kernel.shape[-2:]
    return (x.reshape(-1, channels) @ kernel.reshape(channels, features)).reshape(*x.shape[:-1], features)


def _patchwise(x: Array, kernel: Array) -> Array:
    """Patches that tile the image without overlap."""
    batch, height, width, channels = x.shape
    tall, wide, _, features = kernel.shape
    rows, columns = height // tall, width // wide
    patches = x[:, : rows * tall, : columns * wide].reshape(batch, rows, tall, columns, wide * channels)
    return _pointwise(patches.swapaxes(2, 3).reshape(batch, rows, columns, -1), kernel.reshape(-1, features))


def _matrix_form(
    x: Array, kernel: Array, strides: tuple[int, ...], padding: str | Sequence, groups: int
) -> Callable[[Array, Array], Array] | None:
    size = kernel.shape[:-2]
    pairs = (
        lax.padtype_to_pads(x.shape[1:-1], size, strides, padding) if isinstance(padding, str) else padding
    )
    pads = [(int(pair[0]), int(pair[1])) for pair in pairs]
    keeps_size = all(
        s == 1 and k % 2 and p == (k // 2,) * 2 for k, s, p in zip(size, strides, pads, strict=True)
    )

    if groups > 1:
        is_depthwise = len(size) == 2 and keeps_size and groups == x.shape[-1] == kernel.shape[-1]
        return (lambda x, kernel: depthwise(x, kernel[:, :, 0])) if is_depthwise else None
    if keeps_size and set(size) == {1}:
        return _pointwise
    if len(size) == 1 and min(pads[0]) >= 0:
        return lambda x, kernel: conv1d(x, kernel, strides[0], pads[0])
    if keeps_size and size == (3, 3):
        return conv3x3
    if size == strides and pads == [(0, 0)] * 2:
        return _patchwise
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
