"""The image networks for features laid out as [time, frequency].

The trainer standardises a feature along its last axis, so in this layout each frequency gets a scale of its
own, and the weak bands, which change least with the load, count as much as the resonances.
"""

from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float

from jaxbearing.models import rgcnn, vgg


class BandRGCNN(rgcnn.RGCNN):
    """It pools over time alone, and so knows at which frequency it saw what."""

    def __init__(self, frequencies: int, **options: Any) -> None:
        super().__init__(**options)
        self.width *= frequencies // self.least_side

    def __call__(self, image: Float[Array, "batch time frequency"]) -> Float[Array, "batch width"]:  # type: ignore[override]
        bands = self.body(image.swapaxes(1, 2)[..., None]).mean(axis=2)
        return jax.lax.collapse(self.norm(bands), 1)


class BandVGG(vgg.VGG):
    """Square images, whose rows are interleaved along the last axis."""

    def __call__(self, images: Float[Array, "batch time frequency"]) -> Float[Array, "batch width"]:  # type: ignore[override]
        batch, side, rows = images.shape
        return super().__call__(images.reshape(batch, side, side, rows // side).swapaxes(1, 2))


class FrequencyRows(nnx.Module):
    """Any encoder of one-channel images, with the frequencies as the rows."""

    def __init__(self, encoder: Any) -> None:
        self.encoder, self.width = encoder, encoder.width

    def __call__(self, image: Float[Array, "batch time frequency"]) -> Float[Array, "batch width"]:
        return self.encoder(image.swapaxes(1, 2)[..., None])
