"""Which matrix-product form a CPU takes for a convolution, since `lax`'s gradients are slow there."""

from collections.abc import Callable

from jaxtyping import Array

from jaxbearing.layers.cpu.conv1d import conv1d
from jaxbearing.layers.cpu.conv3x3 import conv3x3
from jaxbearing.layers.cpu.depthwise import depthwise
from jaxbearing.layers.cpu.patches import conv2d


def matrix_form(
    x: Array, kernel: Array, strides: tuple[int, ...], pads: tuple[tuple[int, int], ...], groups: int
) -> Callable[[Array, Array], Array] | None:
    """The form for an undilated convolution, or None to leave the convolution to `lax`."""
    size = kernel.shape[:-2]
    centred = all(k % 2 and p == (k // 2,) * 2 for k, p in zip(size, pads, strict=True))
    within_kernel = all(0 <= side < k for k, pair in zip(size, pads, strict=True) for side in pair)

    if groups > 1:
        is_depthwise = len(size) == 2 and centred and groups == x.shape[-1] == kernel.shape[-1]
        return (lambda x, kernel: depthwise(x, kernel[:, :, 0], strides)) if is_depthwise else None
    if len(size) == 1 and min(pads[0]) >= 0:
        return lambda x, kernel: conv1d(x, kernel, strides[0], pads[0])
    if centred and size == (3, 3) and strides == (1, 1):
        return conv3x3
    if len(size) == 2 and within_kernel:
        return lambda x, kernel: conv2d(x, kernel, strides, pads)
    return None
