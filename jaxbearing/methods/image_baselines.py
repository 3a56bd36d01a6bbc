"""The image classifiers that MFFD's paper compares with, on a spectrogram of one channel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from flax import nnx
from jaxtyping import Array

from jaxbearing.method import Context, Features, Method, Recipe, Shapes
from jaxbearing.methods.mffd import MFFD
from jaxbearing.models.baselines import efficientnet, mobilenet, resnet, shufflenet
from jaxbearing.models.fusion import FeatureFusion


@dataclass(frozen=True, kw_only=True)
class ImageBaseline(Method):
    """MFFD's image, without SSA and coarser: 32 x 63, which halves five times with little padding."""

    encoder: ClassVar[Callable[..., nnx.Module]]

    stft_size: int = 62
    stft_hop: int = 32
    recipe: Recipe = Recipe(epochs=5, learning_rate=4e-3, min_windows=2400, draws=3, noise_db=(-4.0, 20.0))

    def features(self, windows: Array, context: Context) -> Features:
        image = MFFD(stft_size=self.stft_size, stft_hop=self.stft_hop).image(windows[:, 0])
        return {"image": image[..., None]}

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion(
            {"image": type(self).encoder(shapes["image"][-1], rngs=rngs)}, classes, rngs=rngs
        )


@dataclass(frozen=True, kw_only=True)
class ResNet34(ImageBaseline):
    """He et al. 2016."""

    name: ClassVar[str] = "ResNet34"
    encoder = resnet.resnet34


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
