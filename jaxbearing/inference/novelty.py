"""Whether a window is like any that a model was trained on.

A network answers confidently whatever it is shown, so this looks at the signal itself. A window's
signature is its level, its impulsiveness and the shape of its spectrum, all in dB, and the window is familiar
if a training window has nearly the same. The code runs on NumPy and on JAX arrays.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing.data.windows import Windows
from jaxbearing.inference.batching import batches, compiled, scaled_samples
from jaxbearing.inference.forward import ScalingArrays, centre_and_scale
from jaxbearing.methods.base import Method

EXEMPLARS = 512
BANDS = 16
TOP = 0.36  # cycles per sample: what is left of the slowest recording that a model accepts
FLOOR = 1e-20  # of the training side's power
SILENT_DB = -180.0
LEVEL_PLAY_DB = 6.0  # load and speed change the level this much
SWAMPED_DB = 10.0  # noise this far above a channel's usual level hides its signal
TOLERANCE_DB = 4.2  # another load on one rig stays below it, and another rig above
NOISE_TOLERANCE_DB = 2.5  # a flat spectrum is near every other, so it must match more closely

# `Familiarity.novelty_reasons` gives an index into these.
NOVELTY_REASONS = (
    None,
    "a channel is silent: check the sensor",
    "it is far louder than its like in training: check the unit, the gain and the machine",
    "it is far quieter than its like in training: check the unit, the gain and the machine",
    "it is featureless noise, as from a stopped machine or a loose sensor",
    "its spectrum is unlike any in training, as from another machine, sensor position or kind of fault",
)


def fair_sample(windows: Windows, count: int) -> Windows:
    """At most `count` of the windows, in order, and as many from a short recording as from a long one."""
    shuffled = np.random.default_rng(0).permutation(len(windows))
    grouped = np.argsort(windows.owners[shuffled], kind="stable")
    owners = windows.owners[shuffled[grouped]]
    turns = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return windows[np.sort(shuffled[grouped[np.lexsort((grouped, turns))[:count]]])]


def _bands(window: int) -> tuple[int, int]:
    """How many bands, and how many frequency bins in each."""
    bins = max(1, int(TOP * window))
    count = min(BANDS, math.ceil(bins / 4))
    return count, bins // count


def _chance(window: int) -> float:
    """The scatter of white noise's bands, in dB."""
    return 5.35 / math.sqrt(_bands(window)[1])


def signatures(samples: Any) -> Any:
    """From centred [window, channel, time] to [window, channel, 2 + band]: level, kurtosis and bands."""
    xp, size = samples.__array_namespace__(), samples.shape[-1]
    power = xp.mean(samples**2, axis=-1, keepdims=True) + FLOOR
    unit = samples / xp.sqrt(power)
    kurtosis = xp.maximum(xp.mean((unit**2) ** 2, axis=-1, keepdims=True), 1)
    count, width = _bands(size)
    taper = np.hanning(size).astype(np.float32)[None, None]
    spectrum = xp.abs(xp.fft.rfft(unit * taper)[..., 1 : 1 + count * width]) ** 2 / size
    bands = xp.log10(xp.mean(spectrum.reshape(*samples.shape[:2], count, width), axis=-1) + 1e-7)
    shape = bands - xp.mean(bands, axis=-1, keepdims=True)
    return 10 * xp.concat([xp.log10(power), xp.log10(kurtosis), shape], axis=-1)


def _is_featureless(marks: Any, window: int) -> Any:
    """[window, channel]: without impacts, and as flat as white noise above the bands where hum lies."""
    relief = marks[..., 2 + _bands(window)[0] // 4 :].std(axis=-1)
    return (relief < math.hypot(1.5 * _chance(window), 1.0)) & (marks[..., 1] < 10 * math.log10(4.5))


def _gaps(marks: Any, exemplars: np.ndarray) -> tuple[Any, Any]:
    """[window, exemplar, channel]: the squared gap in impulsiveness and spectrum, and the gap in level."""
    gaps = marks[:, None] - exemplars[None]
    return (gaps[..., 2:] ** 2).mean(axis=-1) + (gaps[..., 1] / 2) ** 2, gaps[..., 0]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Familiarity:
    """The signatures of some training windows.

    Attributes:
        exemplars: [window, channel, 2 + band] in little-endian float16.
        scatter: The usual gap between one of them and its nearest. Short windows scatter more.
        spares_a_sensor: Whether the model learned to answer with one of its two sensors failed.
    """

    exemplars: bytes
    scatter: float
    spares_a_sensor: bool = False

    @classmethod
    def of(cls, windows: Windows, channel_rms: list[float], *, spares_a_sensor: bool = False) -> Self:
        chosen = fair_sample(windows, EXEMPLARS)
        parts = [signatures(scaled_samples(chosen[rows], channel_rms)) for rows in batches(len(chosen))]
        marks = np.concatenate(parts)
        gaps = np.concatenate([_gaps(part, marks)[0].mean(axis=-1) for part in parts])
        nearest = np.sort(gaps, axis=1)[:, min(1, len(marks) - 1)]  # after the window itself
        # More than chance would only measure how far apart a few recordings lie.
        scatter = min(math.sqrt(np.median(nearest)), _chance(windows.size))
        return cls(marks.astype("<f2").tobytes(), scatter, spares_a_sensor and len(channel_rms) == 2)

    def fits(self, channels: int, window: int) -> bool:
        size = 2 * channels * (2 + _bands(window)[0])
        return len(self.exemplars) in range(size, size * EXEMPLARS + 1, size) and (
            channels == 2 or not self.spares_a_sensor
        )

    def novelty_reasons(self, samples: Any, *, transfers: bool) -> Any:
        """Each window's index into `NOVELTY_REASONS`, from scaled [window, channel, time]. 0 is familiar.

        It is -1 or -2 where the first or second sensor has failed, and the other can answer alone.
        A method that `transfers` is meant for other machines, so only silence and plain noise are strange.
        """
        xp, marks = samples.__array_namespace__(), signatures(samples)
        exemplars = np.frombuffer(self.exemplars, "<f2").astype(np.float32).reshape(-1, *marks.shape[1:])
        shape_gaps, level_gaps = _gaps(marks, exemplars)
        silent, featureless = marks[..., 0] < SILENT_DB, _is_featureless(marks, samples.shape[-1])
        if transfers:
            level_gaps = xp.where(silent[:, None], level_gaps, 0)
        loose = math.inf if transfers else max(TOLERANCE_DB, 2.5 * self.scatter)
        tight = max(NOISE_TOLERANCE_DB, 1.5 * self.scatter)
        limits = xp.where(featureless, tight, loose)[:, None] ** 2

        def within(gaps: Any) -> Any:
            return (gaps / limits).mean(axis=-1) <= 1

        level_excess = xp.maximum(xp.abs(level_gaps) - LEVEL_PLAY_DB, 0) / 2
        alike = within(shape_gaps)
        louder = xp.where(alike, level_gaps.mean(axis=-1), 0).sum(axis=1) > 0
        scaled = alike.any(axis=1) & ~featureless.any(axis=1)
        gaps = shape_gaps + level_excess**2
        familiar = within(gaps).any(axis=1)
        cases = [familiar, silent.any(axis=1), scaled & louder, scaled, featureless.any(axis=1)]
        reasons = xp.select(cases, list(range(len(cases))), len(cases))
        if not self.spares_a_sensor:
            return reasons
        failed = silent[:, None] | (featureless[:, None] & (level_gaps > SWAMPED_DB))
        other_matches = ((gaps <= limits) & ~failed)[..., ::-1]
        spared = (failed & other_matches).any(axis=1) & ~familiar[:, None]
        return xp.where(spared.any(axis=1), -1 - spared.argmax(axis=1), reasons)


@compiled
def screen(
    method: Method, familiarity: Familiarity | None, scaling: ScalingArrays, windows: Array, logits: Array
) -> tuple[Array, Array]:
    """Set the logits of unfamiliar raw windows to zero. Also returns each window's `novelty_reasons`."""
    if familiarity is None:
        return logits, jnp.zeros(logits.shape[0], jnp.int32)
    samples = centre_and_scale(method, scaling.channel_rms, windows)
    reasons = familiarity.novelty_reasons(samples, transfers=method.transfers)
    return jnp.where(reasons[:, None] <= 0, logits, 0), reasons
