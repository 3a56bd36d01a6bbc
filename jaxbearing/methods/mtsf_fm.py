"""MTSF-FM: a VGG on two wavelet images and a small CNN on 13 statistics, fused by concatenation.

"Research on bearing fault diagnosis based on a multimodal method",
Mathematical Biosciences and Engineering 21(12):7688-7706, 2024.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.errors import require
from jaxbearing.methods.base import Context, Features, Illustration, Method, Shapes
from jaxbearing.methods.recipe import BASIC_RECIPE, Recipe
from jaxbearing.models import vgg
from jaxbearing.models.by_frequency import BandVGG
from jaxbearing.models.fusion import FeatureFusion
from jaxbearing.models.statistics_cnn import StatisticsCNN
from jaxbearing.transforms.augmentation import equalised, shifted
from jaxbearing.transforms.images import contrast_stretch
from jaxbearing.transforms.scalogram import scalogram
from jaxbearing.transforms.statistics import STATISTICS, statistics

SIZES = np.isin(STATISTICS, ["standard_deviation", "peak_to_peak", "rms", "variance", "wavelet_energy"])


def log_statistics(x: Array, sample_rate: Array) -> Array:
    """Sizes span decades between classes, and standardising them as they are would lump the quiet ones."""
    values = statistics(x, sample_rate=sample_rate)
    return jnp.where(SIZES[None], jnp.log(jnp.abs(values) + 1e-12), values)


@dataclass(frozen=True, kw_only=True)
class MTSFFM(Method):
    """One channel gives both the images and the statistics.

    Attributes:
        omega0: The Morlet wavelet's. Far above the usual 6, to tell neighbouring resonances apart.
        scale_ranges: The least and greatest scale of each image, in samples.
        image_size: Scales per image, and columns.
        image_db: The decibels below its peak that an image's [0, 1] spans. None is linear in the modulus.
        by_frequency: Standardise each scale of the images apart.
        stretch_offset: Beta in the contrast stretch 1.5 I + beta.
        equaliser_db: The spread of the random gains by band in augmentation, as another load would give.
    """

    name: ClassVar[str] = "MTSF-FM"

    window: int = 512
    hop: int = 512
    omega0: float = 32.0
    scale_ranges: tuple[tuple[float, float], ...] = ((10.5, 28.0), (28.0, 200.0))
    image_size: int = 32
    image_db: float | None = 80.0
    by_frequency: bool = True
    stretch_offset: float = -0.5
    widths: tuple[int, ...] = (16, 32, 64, 128, 128)
    batch_norm: bool = True
    branches: tuple[Literal["images", "statistics"], ...] = ("images", "statistics")
    equaliser_db: float = 3.0
    recipe: Recipe = Recipe(
        epochs=10,
        learning_rate=3e-3,
        shares=(0.7, 0.2, 0.1),
        min_windows=6500,
        draws=9,
        noise_db=(-4.0, 4.0),
        noisy=0.7,
        coloured=0.3,
    )

    @classmethod
    def paper(cls) -> "MTSFFM":
        """The paper's full widths and recipe."""
        recipe = Recipe(epochs=100, learning_rate=1e-5, decay=False, warmup=0.0, shares=(0.7, 0.2, 0.1))
        return cls(
            hop=256,
            omega0=12.0,
            scale_ranges=((4.0, 16.0), (16.0, 128.0)),
            image_db=None,
            by_frequency=False,
            stretch_offset=0.0,
            widths=vgg.WIDTHS,
            batch_norm=False,
            equaliser_db=0.0,
            recipe=recipe.over(BASIC_RECIPE),
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.branches), "branches", self.branches, "a tuple of 'images', 'statistics' or both")
        require(len(self.widths) == len(vgg.WIDTHS), "widths", self.widths, "five widths")
        fits = vgg.SHRINK <= self.image_size <= self.window
        require(fits, "image_size", self.image_size, f"from {vgg.SHRINK} to the window's {self.window}")
        rising = bool(self.scale_ranges) and all(0 < low < high for low, high in self.scale_ranges)
        require(rising, "scale_ranges", self.scale_ranges, "pairs of rising, positive scales")
        require(self.image_db is None or self.image_db > 0, "image_db", self.image_db, "positive, or None")
        require(0 <= self.equaliser_db <= 40, "equaliser_db", self.equaliser_db, "from 0 to 40")

    @property
    def scales(self) -> np.ndarray:
        """[image, row], from the largest scale down, so that frequency rises with the row."""
        return np.array([np.geomspace(high, low, self.image_size) for low, high in self.scale_ranges])

    def images(self, x: Array) -> Array:
        """[batch, image, scale, column], each image from 0 to 1 at its own peak."""
        moduli = scalogram(x, self.scales.ravel(), width=self.image_size, omega0=self.omega0)
        moduli = moduli.reshape(-1, *self.scales.shape, self.image_size)
        peaks = moduli.max(axis=(2, 3), keepdims=True)
        moduli /= jnp.where(peaks > 0, peaks, 1)
        if self.image_db is None:
            return moduli
        return 1 + 20 / self.image_db * jnp.log10(jnp.maximum(moduli, 10 ** (-self.image_db / 20)))

    def stretch(self, images: Array) -> Array:
        return contrast_stretch(images, offset=self.stretch_offset)

    def augment(self, windows: Array, key: Array) -> Array:
        noise_key, shift_key = jax.random.split(key)
        if self.equaliser_db:
            windows = equalised(windows, jax.random.fold_in(key, 2), db=self.equaliser_db)
        return super().augment(shifted(windows, shift_key), noise_key)

    def features(self, windows: Array, context: Context) -> Features:
        x = windows[:, 0]
        images = jnp.moveaxis(self.stretch(self.images(x)), 1, -1)
        if self.by_frequency:
            images = jax.lax.collapse(images.swapaxes(1, 2), 2)
        both = {"images": images, "statistics": log_statistics(x, context.sample_rate)}
        return {name: both[name] for name in self.branches}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        encoders: dict[str, nnx.Module] = {}
        if "images" in shapes:
            shape = (self.image_size, self.image_size, len(self.scale_ranges))
            encoders["images"] = (BandVGG if self.by_frequency else vgg.VGG)(
                shape, widths=self.widths, batch_norm=self.batch_norm, rngs=rngs
            )
        if "statistics" in shapes:
            encoders["statistics"] = StatisticsCNN(len(STATISTICS), rngs=rngs)
        return FeatureFusion(encoders, classes, rngs=rngs)

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        images = self.images(windows[:, 0])
        panels, frequencies = {}, {}
        for index, (low, high) in enumerate(self.scale_ranges):
            for stage, stack in (("", images), (", stretched", self.stretch(images))):
                title = f"scales {low:g} to {high:g}{stage}"
                panels[title] = stack[:, index]
                frequencies[title] = self.omega0 * sample_rate / (2 * np.pi * self.scales[index])
        caption = "One test window per class at each range of scales, before and after the contrast stretch."
        return [Illustration("Wavelet images", caption, panels, frequencies)]
