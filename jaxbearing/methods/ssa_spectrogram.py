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
from jaxbearing.transforms.tones import beside_dominant_tone, looks_like_a_tone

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
            the tone and keep the remainder. Such a window is not augmented.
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

    def sparing_tones(self, windows: Array, varied: Array) -> Array:
        """Undo the augmentation of a tone, since a shift or noise would swamp the weak signal beside it."""
        return jnp.where(looks_like_a_tone(windows), windows, varied) if self._removes_tones else varied

    def add_noise(self, windows: Array, key: Array) -> Array:
        return self.sparing_tones(windows, super().add_noise(windows, key))

    @property
    def _removes_tones(self) -> bool:
        return self.remove_tone and self.ssa_rank is not None

    def scaled(self, x: Array) -> Array:
        return over_deviation(x) if self.normalise else x

    def denoise(self, x: Array) -> Array:
        """What SSA keeps: all but the dominant tone if there is one, or else the leading components."""
        if not self._removes_tones:
            return self._leading_components(x)
        is_tone, remainder = beside_dominant_tone(x, window=self.ssa_window)
        return jnp.where(is_tone, remainder, self._leading_components(x))

    def _leading_components(self, x: Array) -> Array:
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
        scaled = self.scaled(windows)
        kept = self.denoise(scaled)
        names = ("first channel", "second channel")[: windows.shape[1] if self.ssa_rank else 0]
        figures = [self._ssa_figure(scaled[:, at], kept[:, at], name) for at, name in enumerate(names)]
        images = Illustration(
            "Spectrogram per class",
            "The logarithm of the STFT's modulus, from which the network's image is made.",
            {"spectrogram": self.image(kept[:, 0])},
            {"spectrogram": np.fft.rfftfreq(self.frame, 1 / sample_rate)},
        )
        return [*figures, images]

    def _ssa_figure(self, signals: Array, denoised: Array, channel: str) -> Illustration:
        x, kept = np.asarray(signals), np.asarray(denoised)
        values, rule = ssa_spectrum(x, window=self.ssa_window), as_rank(self.ssa_rank, self.ssa_window)
        index, removed = np.arange(values.shape[1])[None], x - kept
        is_kept = np.asarray(
            index < rule if isinstance(rule, int) else kept_components(rule, x.shape[1], values**2)
        )
        is_kept = is_kept | ~removed.any(axis=1, keepdims=True)
        caption = "One test window per class. The components that SSA kept are blue, and the others grey."
        if self._removes_tones and np.any(looks_like_a_tone(signals)):
            is_tone = np.asarray(beside_dominant_tone(signals, window=self.ssa_window)[0])
            is_kept = np.where(is_tone, index >= 2, is_kept)
            removed = np.where(is_tone, ssa(x, window=self.ssa_window, rank=2), removed)
            caption += " Where it removed a dominant tone, the remainder is raised to the signal's level."
        caption += (
            f" It removed {100 * np.sum(removed**2) / (np.sum(x**2) or 1):.3g}% of these windows' energy."
        )
        panels = {"singular values": values, "kept": kept, "removed": removed}
        title = f"What SSA kept and removed: {channel}"
        return Illustration(title, caption, panels, kept={"singular values": is_kept})
