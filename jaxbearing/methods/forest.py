"""The random forest of the unseen-bearing benchmark (Vieira et al., arXiv:2509.22267)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from jaxbearing.errors import require
from jaxbearing.methods.base import Context, Features, ScikitMethod
from jaxbearing.methods.envelope import FaultLineMethod, band_of, lines_of
from jaxbearing.transforms.fault_lines import line_peaks
from jaxbearing.transforms.quantities import over_deviation


@dataclass(frozen=True, kw_only=True)
class Forest(FaultLineMethod, ScikitMethod):
    """Random trees on five statistics and the envelope's peaks at the fault lines.

    The statistics are RMS, peak-to-peak, kurtosis, skewness and crest factor. The peaks are at harmonics
    1 to 5 of the inner, outer and ball frequencies, and grow with the signal's amplitude.
    """

    name: ClassVar[str] = "forest"

    tolerance: float = 0.015
    trees: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        require(isinstance(self.trees, int) and self.trees >= 1, "trees", self.trees, "a whole number from 1")

    def features(self, windows: Array, context: Context) -> Features:
        x, lines = windows[:, 0], lines_of(context)[:, :3]
        peaks = line_peaks(
            x, context.sample_rate, band_of(context, self.band), lines, tolerance=self.tolerance
        )
        rms, z = x.std(axis=-1), over_deviation(x)
        statistics = [rms, jnp.ptp(x, axis=-1), (z**4).mean(-1) - 3, (z**3).mean(-1), jnp.abs(z).max(-1)]
        return {"statistics": jnp.stack(statistics, axis=-1), "peaks": peaks}

    def estimator(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(self.trees, random_state=seed, n_jobs=-1)
