"""Whether a window is like any that a model was trained on.

A network answers confidently whatever it is shown, so this looks at the signal itself. A window's
signature is its level, its impulsiveness and the shape of its spectrum, all in dB, and the window is familiar
if a training window has nearly the same. The code runs on NumPy and on JAX arrays.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing.data.windows import Windows
from jaxbearing.inference.batching import BLOCK, batches, compiled, concatenate, download, padded
from jaxbearing.inference.forward import ScalingArrays, centre_and_scale
from jaxbearing.methods.base import Method
from jaxbearing.methods.recipe import Recipe
from jaxbearing.models.output import Output

EXEMPLARS = 512
BANDS = 16
TOP = 0.36  # cycles per sample: what is left of the slowest recording that a model accepts
FLOOR = 1e-20  # of the training side's power
SILENT_DB = -180.0
LEVEL_PLAY_DB = 6.0  # load and speed change the level this much
SWAMPED_DB = 10.0  # noise this far above a channel's usual level hides its signal
TOLERANCE_DB = 4.2  # another load on one rig stays below it, and another rig above
NOISE_TOLERANCE_DB = 2.5  # a flat spectrum is near every other, so it must match more closely
NOISY_TOLERANCE_DB = 1.5  # over the scatter by chance. Added noise brings all machines closer together.
NOISY_LEAD = 0.7  # A noisy exemplar's gap must be below this share of the gap to plain noise.
NOTICEABLE_DB = 10.0  # Weaker noise leaves a window near its clean self.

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


def _gap_to_plain_noise(marks: Any, window: int) -> Any:
    """[window, channel]: the squared gap to the nearest power law, above the band where hum lies."""
    bands = marks[..., 3:]
    laws = np.vander(np.log(np.arange(1, _bands(window)[0]) + 0.5), 2)
    residuals = bands - bands @ (laws @ np.linalg.pinv(laws)).astype(np.float32)[None]
    return (residuals**2).sum(axis=-1) / max(1, len(laws))


def _with_level(shape_gaps: Any, level_gaps: Any) -> Any:
    xp = level_gaps.__array_namespace__()
    return shape_gaps + (xp.maximum(xp.abs(level_gaps) - LEVEL_PLAY_DB, 0) / 2) ** 2


def _unpacked(exemplars: bytes, like: Any) -> np.ndarray:
    return np.frombuffer(exemplars, "<f2").astype(np.float32).reshape(-1, *like.shape[1:])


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
        noisy_exemplars: Those windows again, with each kind of noise that the model was trained in.
    """

    exemplars: bytes
    scatter: float
    spares_a_sensor: bool = False
    noisy_exemplars: bytes = b""

    @classmethod
    def of(cls, method: Method, windows: Windows, channel_rms: list[float]) -> Self:
        chosen, parts = fair_sample(windows, EXEMPLARS), []
        for rows in batches(len(chosen)):
            samples = padded(chosen[rows].samples().astype(np.float32), BLOCK)
            found = _training_signatures(method, np.array(channel_rms, np.float32), samples, rows.start)
            parts.append(download(found, rows.stop - rows.start))
        marks, *noisy = concatenate(parts)
        gaps = np.concatenate([_gaps(part[0], marks)[0].mean(axis=-1) for part in parts])
        nearest = np.sort(gaps, axis=1)[:, min(1, len(marks) - 1)]  # after the window itself
        # More than chance would only measure how far apart a few recordings lie.
        scatter = min(math.sqrt(np.median(nearest)), _chance(windows.size))
        spares_a_sensor = method.spares_a_sensor and len(channel_rms) == 2
        return cls(marks.astype("<f2").tobytes(), scatter, spares_a_sensor, np.array(noisy, "<f2").tobytes())

    def fits(self, channels: int, window: int) -> bool:
        size = 2 * channels * (2 + _bands(window)[0])
        return (
            len(self.exemplars) in range(size, size * EXEMPLARS + 1, size)
            and len(self.noisy_exemplars) in (0, len(self.exemplars), 2 * len(self.exemplars))
            and (channels == 2 or not self.spares_a_sensor)
        )

    def novelty_reasons(self, samples: Any, *, transfers: bool) -> Any:
        """Each window's index into `NOVELTY_REASONS`, from scaled [window, channel, time]. 0 is familiar.

        It is -1 or -2 where the first or second sensor has failed, and the other can answer alone.
        A method that `transfers` is meant for other machines, so only silence and plain noise are strange.
        """
        xp, marks = samples.__array_namespace__(), signatures(samples)
        shape_gaps, level_gaps = _gaps(marks, _unpacked(self.exemplars, marks))
        silent, featureless = marks[..., 0] < SILENT_DB, _is_featureless(marks, samples.shape[-1])
        if transfers:
            level_gaps = xp.where(silent[:, None], level_gaps, 0)
        loose = math.inf if transfers else max(TOLERANCE_DB, 2.5 * self.scatter)
        tight = max(NOISE_TOLERANCE_DB, 1.5 * self.scatter)
        limits = xp.where(featureless, tight, loose)[:, None] ** 2

        def within(gaps: Any) -> Any:
            return (gaps / limits).mean(axis=-1) <= 1

        alike = within(shape_gaps)
        louder = xp.where(alike, level_gaps.mean(axis=-1), 0).sum(axis=1) > 0
        scaled = alike.any(axis=1) & ~featureless.any(axis=1)
        gaps = _with_level(shape_gaps, level_gaps)
        familiar = within(gaps).any(axis=1)
        if self.noisy_exemplars:
            is_noisy = self._is_near_noisy_exemplar(marks, samples.shape[-1])
            is_clean = (gaps <= limits).any(axis=1)
            familiar |= (is_noisy | is_clean).all(axis=1) & is_noisy.any(axis=1)
        cases = [familiar, silent.any(axis=1), scaled & louder, scaled, featureless.any(axis=1)]
        reasons = xp.select(cases, list(range(len(cases))), len(cases))
        if not self.spares_a_sensor:
            return reasons
        failed = silent[:, None] | (featureless[:, None] & (level_gaps > SWAMPED_DB))
        other_matches = ((gaps <= limits) & ~failed)[..., ::-1]
        spared = (failed & other_matches).any(axis=1) & ~familiar[:, None]
        return xp.where(spared.any(axis=1), -1 - spared.argmax(axis=1), reasons)

    def _is_near_noisy_exemplar(self, marks: Any, window: int) -> Any:
        """[window, channel]. Each channel has noise of its own, and so is matched by itself."""
        nearest = _with_level(*_gaps(marks, _unpacked(self.noisy_exemplars, marks))).min(axis=1)
        is_near = nearest <= (NOISY_TOLERANCE_DB + _chance(window)) ** 2
        return is_near & (nearest < NOISY_LEAD**2 * _gap_to_plain_noise(marks, window))


@compiled
def _training_signatures(method: Method, channel_rms: Array, windows: Array, seed: Array) -> list[Array]:
    """The windows' signatures as recorded, and then with each kind of noise that the recipe adds."""
    recipe, key = method.recipe, jax.random.key(seed)
    samples = centre_and_scale(method, channel_rms, windows)
    versions = [samples]

    def noticeable(db: tuple[float, float]) -> tuple[float, float]:
        return min(db), max(min(db), min(max(db), NOTICEABLE_DB))

    white = Recipe(noisy=1, coloured=0, noise_db=noticeable(recipe.noise_db))
    coloured = Recipe(noisy=0, coloured=1, coloured_db=noticeable(recipe.coloured_db))
    for share, only_one_kind in ((recipe.noisy, white), (recipe.coloured, coloured)):
        if recipe.draws > 1 and share:
            versions.append(replace(method, recipe=only_one_kind).add_noise(samples, key))
    return [signatures(each) for each in versions]


@compiled
def screen(
    method: Method, familiarity: Familiarity | None, scaling: ScalingArrays, windows: Array, output: Output
) -> tuple[Array, Array]:
    """The logits, which are zero for unfamiliar raw windows, and each window's index into `reason_texts`."""
    reasons = jnp.zeros(output.logits.shape[0], jnp.int32)
    if familiarity is not None:
        samples = centre_and_scale(method, scaling.channel_rms, windows)
        reasons = familiarity.novelty_reasons(samples, transfers=method.transfers)
    for text, applies in output.unfamiliar.items():
        reasons = jnp.where(applies & (reasons <= 0), reason_texts(output.unfamiliar).index(text), reasons)
    return jnp.where(reasons[:, None] <= 0, output.logits, 0), reasons


def reason_texts(own: Iterable[str]) -> tuple[str | None, ...]:
    """The reasons of any model, and then a method's own."""
    return (*NOVELTY_REASONS, *sorted(own))
