"""A method for bearings that it has never seen: it reads only how strong each fault line is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array
from scipy.fft import prev_fast_len

from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import length_of, sample_rate_of
from jaxbearing.errors import DataError, require
from jaxbearing.methods import evidence
from jaxbearing.methods.base import Context, Features, Method, Shapes
from jaxbearing.methods.recipe import Recipe
from jaxbearing.models.fusion import FeatureFusion
from jaxbearing.models.line_encoder import LineEncoder
from jaxbearing.models.output import Output
from jaxbearing.transforms.fault_lines import line_strengths

BAND = (500.0, 10_000.0)
TOLERANCE = 0.025  # for slip, and an rpm that is 2% off
FEWEST_TURNS = 5  # with fewer, the fault lines of a small bearing share their bins


def band_of(context: Context, band: tuple[float, float]) -> Array:
    """[batch, 2] in Hz. A slow recording keeps the band from a twelfth of its Nyquist frequency up."""
    nyquist = context.sample_rate / 2
    low = jnp.where(band[0] <= nyquist / 2, band[0], nyquist / 12)
    return jnp.stack([low, jnp.minimum(band[1], nyquist)], axis=-1)


def lines_of(context: Context) -> Array:
    """[batch, 5] in Hz: the inner, outer, ball, cage and shaft frequencies."""
    return jnp.pad(context.orders, ((0, 0), (0, 1)), constant_values=1) * context.rpm[:, None] / 60


def envelope_features(
    x: Array, context: Context, *, band: tuple[float, float] = BAND, tolerance: float = TOLERANCE
) -> Array:
    """From [batch, time] to the [batch, line, view] that a `LineEncoder` reads."""
    rate = context.sample_rate
    return line_strengths(x, rate, band_of(context, band), lines_of(context), tolerance=tolerance)


def _seconds(recording: Recording) -> float:
    return length_of(recording) / sample_rate_of(recording)


@dataclass(frozen=True, kw_only=True)
class FaultLineMethod(Method):
    """A method that looks for fault lines, and so needs windows of many shaft turns.

    Attributes:
        turns: Training sets `window` to this many turns of the slowest shaft, or less where the recordings
            are short, and `hop` to half of it. None, or a `window` other than the default, keeps both.
        band: Of the envelope, in Hz. It ends at half the sample rate.
        tolerance: How far a line may lie from where the rpm and geometry put it, as a fraction.
    """

    needs_physics: ClassVar[bool] = True

    window: int = 12_000
    hop: int = 6_000
    turns: float | None = 30.0
    band: tuple[float, float] = BAND
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        super().__post_init__()
        enough = self.turns is None or FEWEST_TURNS <= self.turns <= 1000
        require(enough, "turns", self.turns, f"None, or from {FEWEST_TURNS} to 1000")
        ordered = len(self.band) == 2 and 0 <= self.band[0] < self.band[1]
        require(ordered, "band", self.band, "(low, high) in Hz with 0 <= low < high")
        require(0 <= self.tolerance <= 0.1, "tolerance", self.tolerance, "from 0 to 0.1")

    def adapted_to(self, recordings: Sequence[Recording]) -> Self:
        speeds = [recording.rpm / 60 for recording in recordings if recording.rpm]
        if self.turns is None or self.window != FaultLineMethod.window or not speeds:
            return self
        shortest, turn = min(recordings, key=_seconds), 1 / min(speeds)
        if (seconds := _seconds(shortest)) < FEWEST_TURNS * turn:
            raise DataError(
                f"{shortest.name} lasts {seconds:.3g} s, too short for the fault lines: at "
                f"{60 / turn:g} rpm {self.name} needs {FEWEST_TURNS * turn:.3g} s, and better "
                f"{self.turns * turn:.3g} s"
            )
        # Half a recording, so that a split in time has a window on each side.
        span = min(self.turns * turn, max(seconds / 2, FEWEST_TURNS * turn))
        window = prev_fast_len(int(span * min(map(sample_rate_of, recordings))), real=True)
        return replace(self, window=window, hop=max(1, window // 2), turns=None)


@dataclass(frozen=True, kw_only=True)
class Envelope(FaultLineMethod):
    """The fault lines' strengths over the noise floor, which carry no unit, speed or geometry.

    Attributes:
        needs_evidence: Name a fault only where its own line stands out, and call other strong lines
            unfamiliar.
        class_faults: The fault types of each class. Training sets this from the recordings.
    """

    name: ClassVar[str] = "envelope"
    transfers: ClassVar[bool] = True

    needs_evidence: bool = True
    class_faults: evidence.ClassFaults = ()
    recipe: Recipe = Recipe(epochs=20, learning_rate=0.05, min_windows=640)

    def adapted_to(self, recordings: Sequence[Recording]) -> Self:
        """A few short recordings also get smaller batches, or there would be too few steps to learn in."""
        adapted = super().adapted_to(recordings)
        if adapted is not self:
            rate = min(map(sample_rate_of, recordings))
            windows = sum(map(_seconds, recordings)) * rate / adapted.window
            batch = min(self.recipe.batch_size, max(1, int(windows / 8)))
            adapted = replace(adapted, recipe=Recipe(batch_size=batch))
        if self.needs_evidence:
            adapted = replace(adapted, class_faults=evidence.class_faults(self.target, recordings))
        return adapted

    def features(self, windows: Array, context: Context) -> Features:
        x = windows[:, 0]
        features = {"envelope": envelope_features(x, context, band=self.band, tolerance=self.tolerance)}
        if self.needs_evidence:
            band, lines = band_of(context, self.band), lines_of(context)
            features["evidence"] = evidence.evidence_features(
                x, context.sample_rate, band, lines, self.tolerance
            )
        return features

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        return FeatureFusion({"envelope": LineEncoder(shapes["envelope"])}, classes, rngs=rngs)

    def postprocess(self, output: Output, features: Features) -> Output:
        if not (self.needs_evidence and self.class_faults):
            return output
        return evidence.with_evidence(output, features["evidence"], self.class_faults, self.target)
