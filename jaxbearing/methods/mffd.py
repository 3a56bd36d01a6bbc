"""MFFD: SSA, then an RGCNN on one channel's spectrogram and a 1DCNN on another's series, fused by decision.

"Enhanced Rolling Bearing Fault Diagnosis Using Multimodal Deep Learning and Singular Spectrum Analysis",
Applied Sciences 15(9):4828, 2025.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.method import Context, Features, Illustration, Method, Recipe, Shapes, require
from jaxbearing.models import cnn1d, rgcnn
from jaxbearing.models.fusion import DecisionFusion, FeatureFusion
from jaxbearing.transforms.ssa import ssa
from jaxbearing.transforms.stft import spectrogram

IMAGE_FLOOR = 0.05  # added before the logarithm, so that what SSA removed does not rule the image


@dataclass(frozen=True, kw_only=True)
class MFFD(Method):
    """The first channel makes the image and the last the series; one channel makes both.

    Attributes:
        ssa_rank: The leading components kept, of `ssa_window`. None leaves SSA out.
        order: Of gnConv.
        branches: One alone is trained as a classifier of its own.
    """

    name: ClassVar[str] = "MFFD"
    channel_count: ClassVar[int] = 2

    ssa_window: int = 32
    ssa_rank: int | None = 16
    stft_size: int = 64
    stft_hop: int = 16
    order: int = 4
    image_widths: tuple[int, ...] = (32, 64)
    image_depth: int = 1
    series_widths: tuple[int, ...] = (16, 16, 32, 32, 64, 64)
    branches: tuple[Literal["image", "series"], ...] = ("image", "series")
    recipe: Recipe = Recipe(epochs=8, learning_rate=4e-3, min_windows=2400, draws=3)

    @classmethod
    def paper(cls) -> "MFFD":
        """The paper's sizes and recipe wherever it gives them."""
        recipe = Recipe(epochs=20, learning_rate=0.05, warmup=0.0, shares=(0.7, 0.0, 0.3))
        return cls(image_widths=(64, 128), image_depth=2, series_widths=cnn1d.WIDTHS, recipe=recipe)

    def __post_init__(self) -> None:
        super().__post_init__()
        known = bool(self.branches) and set(self.branches) <= {"image", "series"}
        require(known, "branches", self.branches, "a tuple of 'image', 'series' or both")
        require(
            len(self.series_widths) == len(cnn1d.WIDTHS), "series_widths", self.series_widths, "six widths"
        )
        require(len(self.image_widths) >= 1, "image_widths", self.image_widths, "one or more widths")

    def denoise(self, x: Array) -> Array:
        return x if self.ssa_rank is None else ssa(x, window=self.ssa_window, rank=self.ssa_rank)

    def image(self, x: Array) -> Array:
        return jnp.log(spectrogram(x, size=self.stft_size, hop=self.stft_hop) + IMAGE_FLOOR)

    def features(self, windows: Array, context: Context) -> Features:
        clean = self.denoise(windows)
        both = {"image": self.image(clean[:, 0]), "series": clean[:, -1]}
        return {name: both[name][..., None] for name in self.branches}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        encoders: dict[str, nnx.Module] = {}
        if "image" in shapes:
            least = rgcnn.STEM * 2 ** (len(self.image_widths) - 1)
            size = shapes["image"][:2]
            require(min(size) >= least, "the spectrogram's size", size, f"{least} or more each way")
            encoders["image"] = rgcnn.RGCNN(
                widths=self.image_widths, depth=self.image_depth, order=self.order, rngs=rngs
            )
        if "series" in shapes:
            encoders["series"] = cnn1d.CNN1D(widths=self.series_widths, rngs=rngs)
        if len(encoders) == 1:
            return FeatureFusion(encoders, classes, rngs=rngs)
        return DecisionFusion(encoders, classes, exclusive=self.target == "class", rngs=rngs)

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        raw, clean = windows[:, 0], self.denoise(windows[:, 0])
        kept = f"the {self.ssa_rank} leading components of {self.ssa_window}"
        signals = Illustration(
            "Signal before and after SSA",
            f"The first channel of one test window per class, and {kept}.",
            {"recorded": raw, "after SSA": clean},
        )
        images = Illustration(
            "Spectrogram per class",
            "The logarithm of the STFT's modulus, as the RGCNN sees it.",
            {"spectrogram": self.image(clean)},
            {"spectrogram": np.fft.rfftfreq(self.stft_size, 1 / sample_rate)},
        )
        return [images] if self.ssa_rank is None else [signals, images]
