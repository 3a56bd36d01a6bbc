"""Baselines on the raw samples of one channel: the three of MTSF-FM's paper, and WDCNN."""

from dataclasses import dataclass, replace
from typing import ClassVar

import jax
from flax import nnx
from jaxtyping import Array

from jaxbearing.errors import require
from jaxbearing.methods.base import Context, Features, Method, Shapes
from jaxbearing.methods.recipe import Recipe
from jaxbearing.models.baselines import lenet, lstm, transformer, wdcnn
from jaxbearing.models.fusion import FeatureFusion
from jaxbearing.transforms.augmentation import shifted
from jaxbearing.transforms.quantities import over_deviation

NOISE = Recipe(noise_db=(-4.0, 20.0), coloured=0.25)
FRAMED = Recipe(epochs=20, learning_rate=1.5e-2, shares=(0.7, 0.2, 0.1), min_windows=4000, draws=6).over(
    NOISE
)


@dataclass(frozen=True, kw_only=True)
class Baseline(Method):
    """What the papers' methods get too, so that a comparison is of the networks.

    Attributes:
        normalise: Scale each window to unit RMS, since loudness changes with the load.
    """

    normalise: bool = True

    def series(self, windows: Array) -> Array:
        return over_deviation(windows[:, 0]) if self.normalise else windows[:, 0]

    def augment(self, windows: Array, key: Array) -> Array:
        noise_key, shift_key = jax.random.split(key)
        return super().augment(shifted(windows, shift_key), noise_key)


@dataclass(frozen=True, kw_only=True)
class WDCNN(Baseline):
    """Zhang et al. 2017, the field's usual baseline."""

    name: ClassVar[str] = "WDCNN"

    recipe: Recipe = Recipe(epochs=20, learning_rate=4e-3, min_windows=2400, draws=6).over(NOISE)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window >= wdcnn.SHORTEST, "window", self.window, f"{wdcnn.SHORTEST} or more samples")

    def features(self, windows: Array, context: Context) -> Features:
        return {"series": self.series(windows)[..., None]}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion({"series": wdcnn.wdcnn(*shapes["series"], rngs=rngs)}, classes, rngs=rngs)


@dataclass(frozen=True, kw_only=True)
class FramedBaseline(Baseline):
    """MTSF-FM's windows, cut into frames of `frame` samples: a step, a token or a row of an image each."""

    window: int = 512
    hop: int = 256
    frame: int = 32
    normalise: bool = False  # as MTSF-FM, whose statistics hold the loudness
    recipe: Recipe = FRAMED

    def __post_init__(self) -> None:
        super().__post_init__()
        divides = isinstance(self.frame, int) and self.frame >= 1 and self.window % self.frame == 0
        require(divides, "frame", self.frame, f"a divisor of the window's {self.window} samples")

    def features(self, windows: Array, context: Context) -> Features:
        return {"frames": self.series(windows).reshape(-1, self.window // self.frame, self.frame)}


@dataclass(frozen=True, kw_only=True)
class LSTM(FramedBaseline):
    """One layer of `width` cells."""

    name: ClassVar[str] = "LSTM"

    width: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width >= 1, "width", self.width, "1 or more")

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion({"frames": lstm.LSTM(self.frame, self.width, rngs=rngs)}, classes, rngs=rngs)


@dataclass(frozen=True, kw_only=True)
class Transformer(FramedBaseline):
    """An encoder of `depth` blocks, with four heads."""

    name: ClassVar[str] = "Transformer"

    width: int = 64
    depth: int = 2
    recipe: Recipe = replace(FRAMED, epochs=12, learning_rate=4e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        heads = transformer.HEADS
        require(self.width > 0 == self.width % heads, "width", self.width, f"a positive multiple of {heads}")
        require(self.depth >= 1, "depth", self.depth, "1 or more")

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        frames, frame = shapes["frames"]
        encoder = transformer.transformer(frames, frame, self.width, self.depth, rngs=rngs)
        return FeatureFusion({"frames": encoder}, classes, rngs=rngs)


@dataclass(frozen=True, kw_only=True)
class LeNet5(FramedBaseline):
    """LeCun et al. 1998, on the frames as a grey image."""

    name: ClassVar[str] = "LeNet-5"

    recipe: Recipe = replace(FRAMED, learning_rate=6e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        least, most = lenet.SMALLEST, self.window // lenet.SMALLEST
        require(least <= self.frame <= most, "frame", self.frame, f"from {least} to window / {least}")

    def features(self, windows: Array, context: Context) -> Features:
        return {"frames": super().features(windows, context)["frames"][..., None]}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion({"frames": lenet.lenet5(*shapes["frames"], rngs=rngs)}, classes, rngs=rngs)
