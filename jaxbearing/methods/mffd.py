"""MFFD: SSA, then an RGCNN on one channel's spectrogram and a 1DCNN on another's series, fused by decision.

"Enhanced Rolling Bearing Fault Diagnosis Using Multimodal Deep Learning and Singular Spectrum Analysis",
Applied Sciences 15(9):4828, 2025.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.errors import require
from jaxbearing.methods.base import Context, Features, Shapes
from jaxbearing.methods.envelope import envelope_features
from jaxbearing.methods.recipe import BASIC_RECIPE, Recipe
from jaxbearing.methods.ssa_spectrogram import SsaSpectrogramMethod
from jaxbearing.models import cnn1d, rgcnn
from jaxbearing.models.by_frequency import BandRGCNN
from jaxbearing.models.fusion import DecisionFusion, FeatureFusion
from jaxbearing.models.line_encoder import LineEncoder
from jaxbearing.transforms.augmentation import equalised, shifted, with_failures

BRANCHES = ("image", "series", "envelope")


@dataclass(frozen=True, kw_only=True)
class MFFD(SsaSpectrogramMethod):
    """The first channel makes the image and the last the series; one channel makes both.

    It also has the settings of `SsaSpectrogramMethod`. With `by_frequency`, the RGCNN pools over time alone.

    Attributes:
        order: Of gnConv.
        branches: One alone is trained as a classifier of its own. `envelope`, on the first channel, is not
            in the paper, and needs the rpm and the geometry.
        equaliser_db: The spread of the random gains by band that augmentation gives a second channel.
        failures: The share of the augmented windows in which one of two sensors is dead or swamped. From
            these a branch learns to abstain, which leaves the decision to the other.
    """

    name: ClassVar[str] = "MFFD"
    channel_count: ClassVar[int] = 2

    order: int = 4
    image_widths: tuple[int, ...] = (32, 64)
    image_depth: int = 1
    series_widths: tuple[int, ...] = (16, 16, 32, 32, 64, 64)
    branches: tuple[Literal["image", "series", "envelope"], ...] = ("image", "series")
    equaliser_db: float = 5.0
    failures: float = 0.2
    recipe: Recipe = Recipe(
        epochs=8,
        learning_rate=3e-3,
        min_windows=2400,
        draws=5,
        noise_db=(-4.0, 20.0),
        noisy=0.25,
        coloured=0.25,
    )

    @classmethod
    def paper(cls) -> "MFFD":
        """The paper's sizes and recipe wherever it gives them."""
        return cls(
            normalise=False,
            stft_size=64,
            stft_hop=16,
            by_frequency=False,
            image_widths=(64, 128),
            image_depth=2,
            series_widths=cnn1d.WIDTHS,
            equaliser_db=0.0,
            failures=0.0,
            recipe=Recipe(epochs=20, learning_rate=0.05, warmup=0.0, shares=(0.7, 0.0, 0.3)).over(
                BASIC_RECIPE
            ),
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.branches), "branches", self.branches, f"a tuple of one or more of {BRANCHES}")
        require(
            len(self.series_widths) == len(cnn1d.WIDTHS), "series_widths", self.series_widths, "six widths"
        )
        require(len(self.image_widths) >= 1, "image_widths", self.image_widths, "one or more widths")
        require(0 <= self.equaliser_db <= 40, "equaliser_db", self.equaliser_db, "from 0 to 40")
        require(0 <= self.failures <= 1, "failures", self.failures, "from 0 to 1")

    @property
    def needs_physics(self) -> bool:  # type: ignore[override]
        return "envelope" in self.branches

    @property
    def spares_a_sensor(self) -> bool:
        trained = self.failures > 0 and self.recipe.draws > 1
        return trained and "series" in self.branches and len(self.branches) > 1

    def augment(self, windows: Array, key: Array) -> Array:
        keys, two_sensors = jax.random.split(key, 4), windows.shape[1] > 1
        varied = shifted(windows, keys[0])
        if two_sensors:
            varied = varied.at[:, 1:].set(equalised(varied[:, 1:], keys[1], db=self.equaliser_db))
        windows = self.add_noise(self.sparing_tones(windows, varied), keys[2])
        spared = two_sensors and self.spares_a_sensor
        return with_failures(windows, keys[3], share=self.failures) if spared else windows

    def features(self, windows: Array, context: Context) -> Features:
        reads = {"image": 0, "series": windows.shape[1] - 1}
        channels = sorted({channel for name, channel in reads.items() if name in self.branches})
        # One call for both channels, so that SSA is compiled once.
        denoised = self.denoise(self.scaled(windows[:, np.array(channels)])) if channels else windows
        features = {}
        if "image" in self.branches:
            features["image"] = self.image_feature(denoised[:, 0])
        if "series" in self.branches:
            features["series"] = denoised[:, -1, :, None]
        if "envelope" in self.branches:
            features["envelope"] = envelope_features(windows[:, 0], context)
        return features

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        encoders: dict[str, nnx.Module] = {}
        if "image" in shapes:
            least = rgcnn.STEM * 2 ** (len(self.image_widths) - 1)
            size = shapes["image"][:2]
            require(min(size) >= least, "the spectrogram's size", size, f"{least} or more each way")
            kind: Any = partial(BandRGCNN, size[1]) if self.by_frequency else rgcnn.RGCNN
            encoders["image"] = kind(
                widths=self.image_widths, depth=self.image_depth, order=self.order, rngs=rngs
            )
        if "series" in shapes:
            encoders["series"] = cnn1d.CNN1D(widths=self.series_widths, rngs=rngs)
        if "envelope" in shapes:
            encoders["envelope"] = LineEncoder(shapes["envelope"])
        if len(encoders) == 1:
            return FeatureFusion(encoders, classes, rngs=rngs)
        return DecisionFusion(encoders, classes, exclusive=self.target == "class", rngs=rngs)
