"""MFFD's recursive gated convolutional network: HorNet's layout, for time-frequency images."""

from collections.abc import Sequence

from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing.layers import checks
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.gnconv import KERNEL_SIZE, ORDER, GnBlock
from jaxbearing.layers.initialisation import LECUN, draw_kernels
from jaxbearing.layers.normalisation import LayerNorm

STEM = 4
WIDTHS = (64, 128)
DEPTH = 2


class RGCNN(nnx.Module):
    """Embed images with MFFD's RGCNN, from `[batch, rows, columns, channels]` to `[batch, width]`.

    A 4x4 stem of stride 4 comes first, then `depth` of `GnBlock` at each width, with the map halved between
    widths. The embedding is the LayerNorm of the last map's mean. The defaults are those of `MFFD.paper()`.

    Args:
        channels: Of the input.
        widths: The channels of each stage, all multiples of 2^(order - 1).
        depth: The blocks in each stage.
        order: Of gnConv.
        kernel_size: The side of gnConv's depthwise kernel, or its (rows, columns).
        dtype: Of the computation and the result. The weights stay in float32.
        rngs: For the first weights.

    Attributes:
        width: The size of the embedding, which is the last of `widths`.
        least_side: The fewest rows and columns that an image may have.

    >>> network = nnx.eval_shape(lambda: RGCNN(rngs=nnx.Rngs(0)))
    >>> network.width, network.least_side
    (128, 8)
    """

    def __init__(
        self,
        channels: int = 1,
        *,
        widths: Sequence[int] = WIDTHS,
        depth: int = DEPTH,
        order: int = ORDER,
        kernel_size: int | Sequence[int] = KERNEL_SIZE,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        self.channels = checks.as_size("channels", channels)
        widths, depth = checks.as_sizes("widths", widths), checks.as_size("depth", depth)
        size = checks.as_repeated_sizes("kernel_size", kernel_size, 2)

        def norm(width: int) -> nnx.Module:
            return LayerNorm(width, epsilon=1e-6, dtype=dtype, rngs=rngs)

        def shrink(before: int, after: int, by: int) -> nnx.Module:
            return Conv(before, after, (by, by), by, padding="VALID", dtype=dtype, rngs=rngs)

        layers = [shrink(self.channels, widths[0], STEM), norm(widths[0])]
        for stage, width in enumerate(widths):
            if stage:
                layers += [norm(widths[stage - 1]), shrink(widths[stage - 1], width, 2)]
            layers += [
                GnBlock(width, order=order, kernel_size=size, dtype=dtype, rngs=rngs) for _ in range(depth)
            ]
        self.body = nnx.Sequential(*layers)
        self.norm = norm(widths[-1])
        self.width = widths[-1]
        self.least_side = STEM * 2 ** (len(widths) - 1)
        draw_kernels(self, LECUN, rngs)

    def __call__(self, image: ArrayLike) -> Array:
        image = checks.as_input(self, image, "batch", "rows", "columns", self.channels, least=self.least_side)
        return self.norm(self.body(image).mean(axis=(1, 2)))
