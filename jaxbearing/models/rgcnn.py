"""MFFD's recursive gated convolutional network: HorNet's layout, for time-frequency images."""

from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.gnconv import GnBlock
from jaxbearing.layers.initialisation import LECUN, draw_kernels
from jaxbearing.layers.normalisation import LayerNorm

STEM = 4


class RGCNN(nnx.Module):
    """Image in, embedding out. A 4x4 stem, then `depth` blocks at each width, halving the map between."""

    def __init__(
        self, channels: int = 1, *, widths: tuple[int, ...], depth: int = 1, order: int = 4, rngs: nnx.Rngs
    ) -> None:
        def norm(width: int) -> nnx.Module:
            return LayerNorm(width, epsilon=1e-6, rngs=rngs)

        def shrink(before: int, after: int, by: int) -> nnx.Module:
            return Conv(before, after, (by, by), by, padding="VALID", rngs=rngs)

        layers = [shrink(channels, widths[0], STEM), norm(widths[0])]
        for stage, width in enumerate(widths):
            if stage:
                layers += [norm(widths[stage - 1]), shrink(widths[stage - 1], width, 2)]
            layers += [GnBlock(width, order=order, rngs=rngs) for _ in range(depth)]
        self.body = nnx.Sequential(*layers)
        self.norm = norm(widths[-1])
        self.width = widths[-1]
        draw_kernels(self, LECUN, rngs)

    def __call__(self, image: Float[Array, "batch rows columns channels"]) -> Float[Array, "batch width"]:
        return self.norm(self.body(image).mean(axis=(1, 2)))
