"""MFFD's preprocessing, which its paper also gives to the baselines: SSA, and then a log spectrogram."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing import backend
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
        noise_kept: With `"auto"`, the share of the other components' amplitude that stays. A weak line below
            the noise floor still tells classes apart, and 0 would remove it with the noise.
        remove_tone: Where SSA finds a window to be nearly all one tone, as a motor's current is, remove
            the tone and keep the remainder. Such a window is not augmented.
        stft_size: The samples in a frame. By default it is an eighth of the window.
        stft_hop: The samples from one frame to the next. By default it is a quarter of a frame.
        by_frequency: Standardise each frequency of the image separately.
    """

    normalise: bool = True
    ssa_window: int = 32
    ssa_rank: int | float | Literal["auto"] | None = "auto"
    noise_kept: float = 0.5
    remove_tone: bool = True
    stft_size: int | None = None
    stft_hop: int | None = None
    by_frequency: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.noise_kept <= 1, "noise_kept", self.noise_kept, "from 0 to 1")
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
        noise = x - kept
        return jnp.where(kurtosis(noise) > IMPACT_KURTOSIS, x, kept + self.noise_kept * noise)

    def image(self, x: Array) -> Array:
        """`[batch, frequency, time]`."""
        return jnp.log(spectrogram(x, size=self.frame, hop=self.frame_hop) + IMAGE_FLOOR)

    def image_feature(self, x: Array) -> Array:
        """The image, laid out so that the trainer standardises it as `by_frequency` says."""
        image = self.image(x)
        return image.swapaxes(1, 2) if self.by_frequency else image[..., None]

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        with backend.own_forms():
            image, parts = jax.device_get(_stages(self, windows))
        figures = []
        for channel, name in enumerate(("first", "second")[: windows.shape[1]] if parts else ()):
            figures.append(_ssa_figure(_Parts(*(each[:, channel] for each in parts)), name))
        images = Illustration(
            "Spectrogram per class",
            "The logarithm of the STFT's modulus, from which the network's image is made.",
            {"spectrogram": image},
            {"spectrogram": np.fft.rfftfreq(self.frame, 1 / sample_rate)},
        )
        return [*figures, images]


class _Parts(NamedTuple):
    """What SSA makes of some signals."""

    signals: Any
    kept: Any
    removed: Any
    singular_values: Any
    is_kept: Any  # for each component
    is_tone: Any


@partial(jax.jit, static_argnums=0, compiler_options=backend.RUNS_ONCE)
def _stages(method: SsaSpectrogramMethod, windows: Array) -> tuple[Array, _Parts | None]:
    x = method.scaled(windows)
    kept = method.denoise(x)
    image = method.image(kept[:, 0])
    if method.ssa_rank is None:
        return image, None
    values = ssa_spectrum(x, window=method.ssa_window)
    rule, index = as_rank(method.ssa_rank, method.ssa_window), jnp.arange(values.shape[-1])[None, None]
    if isinstance(rule, int):
        is_kept = index < rule
    else:
        is_kept = kept_components(rule, x.shape[-1], jax.lax.collapse(values, 0, 2) ** 2).reshape(
            values.shape
        )
    removed = x - kept
    is_kept |= (removed == 0).all(axis=-1, keepdims=True)
    is_tone = beside_dominant_tone(x, window=method.ssa_window)[0] & method.remove_tone
    is_kept = jnp.where(is_tone, index >= 2, is_kept)
    removed = jnp.where(is_tone, ssa(x, window=method.ssa_window, rank=2), removed)
    return image, _Parts(x, kept, removed, values, is_kept, is_tone)


def _ssa_figure(parts: _Parts, channel: str) -> Illustration:
    share = np.sum(parts.removed**2) / (np.sum(parts.signals**2) or 1)
    caption = (
        "One test window per class. The components that SSA kept whole are blue, and the others grey. "
        f"It removed {100 * share:.3g}% of these windows' energy."
    )
    if parts.is_tone.any():
        caption += " Where it removed a dominant tone, the remainder is raised to the signal's level."
    panels = {"singular values": parts.singular_values, "kept": parts.kept, "removed": parts.removed}
    title = f"What SSA kept and removed: {channel} channel"
    return Illustration(title, caption, panels, kept={"singular values": parts.is_kept})
