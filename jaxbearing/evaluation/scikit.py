"""Fitting a scikit-learn classifier on a method's features, so that it is scored as a network is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from jaxbearing.data.windows import Windows
from jaxbearing.method import ScikitMethod
from jaxbearing.models.output import Output
from jaxbearing.training.features import HostFeatures, Scaling, extract
from jaxbearing.training.table import FeatureTable
from jaxbearing.training.targets import TARGETS, truth_of

LEAST_PROBABILITY = 1e-9


def as_rows(features: HostFeatures) -> np.ndarray:
    return np.hstack([values.reshape(len(values), -1) for _, values in sorted(features.items())])


def fit_estimators(method: ScikitMethod, rows: np.ndarray, truth: np.ndarray, seed: int) -> list[Any]:
    """One for a `class` target, or one for each fault type."""
    answers = [truth.argmax(axis=1)] if method.target == "class" else truth.T.astype(int)
    return [method.estimator(seed).fit(rows, answer) for answer in answers]


def logits_of(method: ScikitMethod, estimators: list[Any], rows: np.ndarray) -> np.ndarray:
    def scores(estimator: Any) -> np.ndarray:
        if hasattr(estimator, "predict_proba"):
            return np.log(np.maximum(estimator.predict_proba(rows), LEAST_PROBABILITY))
        margins = estimator.decision_function(rows)
        return margins if margins.ndim == 2 else special.log_expit(np.stack([-margins, margins], axis=1))

    each = [scores(estimator) for estimator in estimators]
    return each[0] if method.target == "class" else np.stack([yes - no for no, yes in (s.T for s in each)], 1)


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """Stands where a `Model` does in a `Result`."""

    method: ScikitMethod
    classes: tuple[str, ...]
    scaling: Scaling
    estimators: list[Any]

    @classmethod
    def fit(cls, method: ScikitMethod, windows: Windows, seed: int) -> "FittedEstimator":
        target = TARGETS[method.target]
        classes = target.classes(windows.recordings)
        table = FeatureTable.for_training(method, windows, seed)
        scaling = table.scaling()
        rows = as_rows(scaling.standardise(table.read(table.rows.T.ravel())))
        truth = np.tile(truth_of(target, windows.sources, classes), (len(rows) // len(windows), 1))
        return cls(method, classes, scaling, fit_estimators(method, rows, truth, seed))

    def score(self, windows: Windows) -> Output:
        rows: Any = as_rows(self.scaling.standardise(extract(self.method, windows, self.scaling.channel_rms)))
        return Output(logits_of(self.method, self.estimators, rows), rows)  # type: ignore[arg-type]
