"""A signal at another sample rate."""

from fractions import Fraction

import numpy as np

from tfds_builders import resampling


def up_and_down(ratio: float) -> tuple[int, int]:
    """Resampling by this ratio makes `up` samples of every `down`."""
    return Fraction(ratio).limit_denominator(max(10_000, round(1 / ratio))).as_integer_ratio()


def resample(signal: np.ndarray, ratio: float, *, sharp: bool = True) -> np.ndarray:
    """At `ratio` times the rate, less its mean, which could swamp the signal in float32."""
    result = resampling.resample(signal, *up_and_down(ratio), sharp=sharp)
    return (result - result.mean()).astype(np.float32)
