"""MFFD's preprocessing, which its paper also gives to the baselines: SSA, and then a log spectrogram."""

from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing.errors import require
from jaxbearing.methods.base import Illustration, Method
from jaxbearing.transforms.grouping import kept_components
from jaxbearing.transforms.quantities import kurtosis, over_deviation
from jaxbearing.transforms.ssa import as_rank, ssa, ssa_spectrum
from jaxbearing.transforms.stft import spectrogram
from jaxbearing.transforms.tones import without_dominant_tone

IMAGE_FLOOR = 0.05  # added before the logarithm, so that what SSA removed does not rule the image
IMPACT_KURTOSIS = 3.4  # Gaussian noise has 3, and stays below this in a window of 2048 samples.


@dataclass(frozen=True, kw_only=True)
class SsaSpectrogramMethod(Method):
    """A method that denoises its windows by SSA, and reads the spectrogram of the first channel.

    Attributes:
        normalise: Scale each window's channels to unit RMS, since loudness changes with the load.
        ssa_window: The number of rows of SSA's trajectory matrix, in samples.
        ssa_rank: The components to keep, as in `jb.ssa`. With `"auto"`, a window is left whole if what SSA
            would remove holds impacts. None leaves SSA out.
        remove_tone: Where SSA finds a window to be nearly all one tone, as a motor's current is, remove
            the tone and keep the remainder.
        stft_size: The samples in a frame. By default it is an eighth of the window.
        stft_hop: The samples from one frame to the next. By default it is a quarter of a frame.
        by_frequency: Standardise each frequency of the image separately.
    """

    normalise: bool = True
    ssa_window: int = 32
    ssa_rank: int | float | Literal["auto"] | None = "auto"
    remove_tone: bool = True
    stft_size: int | None = None
    stft_hop: int | None = None
    by_frequency: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ssa_rank is not None:
            require(
                2 <= self.ssa_window <= self.window, "ssa_window", self.ssa_window, "from 2 to the window"
            )
            as_rank(self.ssa_rank, self.ssa_window, "ssa_rank")

    def with_preprocessing_of(self, other: "SsaSpectrogramMethod") -> Self:
        """This method with the other's windows, SSA and spectrogram."""
        shared = {each.name for each in fields(SsaSpectrogramMethod)} - {each.name for each in fields(Method)}
        return replace(self, **{name: getattr(other, name) for name in (*shared, "window", "hop")})

    @property
    def frame(self) -> int:
        return self.window // 8 if self.stft_size is None else self.stft_size

    @property
    def frame_hop(self) -> int:
        return self.frame // 4 if self.stft_hop is None else self.stft_hop

    def in_full(self) -> Self:
        return replace(self, stft_size=self.frame, stft_hop=self.frame_hop)

    def preprocess(self, windows: Array) -> Array:
        """The tone goes before augmentation, whose shifts and noise would swamp the weak remainder."""
        if self.ssa_rank is None or not self.remove_tone:
            return windows
        return without_dominant_tone(windows, window=self.ssa_window)

    def scaled(self, x: Array) -> Array:
        return over_deviation(x) if self.normalise else x

    def denoise(self, x: Array) -> Array:
        if self.ssa_rank is None:
            return x
        kept = ssa(x, window=self.ssa_window, rank=self.ssa_rank)
        if self.ssa_rank != "auto":
            return kept
        # Sharp impacts have a flat spectrum, so that the singular values cannot tell them from white noise.
        return jnp.where(kurtosis(x - kept) > IMPACT_KURTOSIS, x, kept)

    def image(self, x: Array) -> Array:
        """`[batch, frequency, time]`."""
        return jnp.log(spectrogram(x, size=self.frame, hop=self.frame_hop) + IMAGE_FLOOR)

    def image_feature(self, x: Array) -> Array:
        """The image, laid out so that the trainer standardises it as `by_frequency` says."""
        image = self.image(x)
        return image.swapaxes(1, 2) if self.by_frequency else image[..., None]

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        prepared, figures = self.preprocess(windows), []
        count = windows.shape[1] if self.ssa_rank else 0
        for channel, name in enumerate(("first channel", "second channel")[:count]):
            if np.any(prepared[:, channel] != windows[:, channel]):
                figures.append(_tone_figure(windows[:, channel], prepared[:, channel], name))
            figures.append(self._ssa_figure(self.scaled(prepared[:, channel]), name))
        images = Illustration(
            "Spectrogram per class",
            "The logarithm of the STFT's modulus, from which the network's image is made.",
            {"spectrogram": self.image(self.denoise(self.scaled(prepared[:, 0])))},
            {"spectrogram": np.fft.rfftfreq(self.frame, 1 / sample_rate)},
        )
        return [*figures, images]

    def _ssa_figure(self, x: Array, channel: str) -> Illustration:
        kept, values = self.denoise(x), ssa_spectrum(x, window=self.ssa_window)
        rule = as_rank(self.ssa_rank, self.ssa_window)
        if isinstance(rule, int):
            is_kept = np.broadcast_to(np.arange(values.shape[1]) < rule, values.shape)
        else:
            is_whole = np.all(np.asarray(kept == x), axis=1, keepdims=True)
            is_kept = np.asarray(kept_components(rule, x.shape[1], values**2)) | is_whole
        removed = np.sum((x - kept) ** 2) / (np.sum(x**2) or 1)
        return Illustration(
            f"What SSA kept and removed: {channel}",
            f"One test window per class. SSA removed {100 * removed:.2g}% of their energy. "
            "The components that it kept are blue, and the others grey.",
            {"singular values": values, "kept": kept, "removed": x - kept},
            kept={"singular values": is_kept},
        )


def _tone_figure(recorded: Array, remainder: Array, channel: str) -> Illustration:
    return Illustration(
        f"The dominant tone set apart: {channel}",
        "Where SSA's leading pair of components is one strong tone, it is removed, and the remainder is "
        "raised to the signal's level.",
        {"recorded": recorded, "remainder": remainder},
    )
