"""Adjustments to time-frequency images."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxbearing.transforms.arguments import as_signal
from jaxbearing.transforms.quantities import as_number


def contrast_stretch(image: ArrayLike, *, gain: float = 1.5, offset: float = 0.0) -> Array:
    """`clip(gain * image + offset, 0, 1)`, for images already scaled to [0, 1].

    >>> contrast_stretch([0.0, 0.5, 0.8]).tolist()
    [0.0, 0.75, 1.0]
    """
    gain, offset = as_number("gain", gain, 1e-6, 1e6), as_number("offset", offset, -1e6, 1e6)
    return jnp.clip(gain * as_signal(image, "image") + offset, 0, 1)
