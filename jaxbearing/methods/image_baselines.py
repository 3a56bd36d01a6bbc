"""The image classifiers that MFFD's paper compares with, on a spectrogram of one channel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from flax import nnx
from jaxtyping import Array

from jaxbearing.methods.base import Context, Features, Recipe, Shapes
from jaxbearing.methods.mffd import log_spectrogram
from jaxbearing.methods.series_baselines import NOISE_DB, Baseline
from jaxbearing.models.baselines import efficientnet, mobilenet, resnet, shufflenet
from jaxbearing.models.fusion import FeatureFusion

RECIPE = Recipe(epochs=7, learning_rate=1e-2, min_windows=2400, draws=4, noise_db=NOISE_DB)


@dataclass(frozen=True, kw_only=True)
class ImageBaseline(Baseline):
    """MFFD's image without SSA, at 32 x 63, which halves five times with little padding."""

    encoder: ClassVar[Callable[..., nnx.Module]]

    stft_size: int = 62
    stft_hop: int = 32
    recipe: Recipe = RECIPE

    def features(self, windows: Array, context: Context) -> Features:
        return {"image": log_spectrogram(self.series(windows), self.stft_size, self.stft_hop)[..., None]}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion(
            {"image": type(self).encoder(shapes["image"][-1], rngs=rngs)}, classes, rngs=rngs
        )


@dataclass(frozen=True, kw_only=True)
class ResNet34(ImageBaseline):
    """He et al. 2016."""

    name: ClassVar[str] = "ResNet34"
    encoder = resnet.resnet34

    recipe: Recipe = replace(RECIPE, epochs=6, learning_rate=2e-3)


@dataclass(frozen=True, kw_only=True)
class EfficientNetB0(ImageBaseline):
    """Tan and Le 2019."""

    name: ClassVar[str] = "EfficientNet-B0"
    encoder = efficientnet.efficientnet_b0


@dataclass(frozen=True, kw_only=True)
class MobileNetV3Small(ImageBaseline):
    """Howard et al. 2019."""

    name: ClassVar[str] = "MobileNetV3-Small"
    encoder = mobilenet.mobilenet_v3_small


@dataclass(frozen=True, kw_only=True)
class MobileNetV3Large(ImageBaseline):
    """Howard et al. 2019."""

    name: ClassVar[str] = "MobileNetV3-Large"
    encoder = mobilenet.mobilenet_v3_large


@dataclass(frozen=True, kw_only=True)
class ShuffleNetV2(ImageBaseline):
    """Ma et al. 2018, at width 1.0."""

    name: ClassVar[str] = "ShuffleNetV2"
    encoder = shufflenet.shufflenet_v2
