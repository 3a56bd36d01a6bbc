"""The image classifiers that MFFD's paper compares with, on a spectrogram of one channel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from flax import nnx
from jaxtyping import Array

from jaxbearing.methods.base import Context, Features, Shapes
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.series_baselines import NOISE, Baseline
from jaxbearing.methods.ssa_spectrogram import SsaSpectrogramMethod
from jaxbearing.models.baselines import efficientnet, mobilenet, resnet, shufflenet
from jaxbearing.models.by_frequency import FrequencyRows
from jaxbearing.models.fusion import FeatureFusion

RECIPE = Recipe(epochs=7, learning_rate=1e-2, min_windows=2400, draws=4).over(NOISE)


@dataclass(frozen=True, kw_only=True)
class ImageBaseline(SsaSpectrogramMethod, Baseline):
    """A classifier of the image that MFFD's RGCNN sees."""

    encoder: ClassVar[Callable[..., nnx.Module]]

    recipe: Recipe = RECIPE

    def augment(self, windows: Array, key: Array) -> Array:
        return self.sparing_tones(windows, super().augment(windows, key))

    def features(self, windows: Array, context: Context) -> Features:
        return {"image": self.image_feature(self.denoise(self.series(windows)))}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        encoder = type(self).encoder(1 if self.by_frequency else shapes["image"][-1], rngs=rngs)
        encoder = FrequencyRows(encoder) if self.by_frequency else encoder
        return FeatureFusion({"image": encoder}, classes, rngs=rngs)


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
