"""Fitting a scikit-learn classifier on a method's features, so that it is scored as a network is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from jaxbearing.data.windows import Windows
from jaxbearing.inference.forward import Scaling, host_features, standardise
from jaxbearing.methods.base import ScikitMethod
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output
from jaxbearing.training.table import FeatureTable

LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """Stands where a `Model` does in a `Result`. A `faults` target has one estimator for each fault type."""

    method: ScikitMethod
    classes: tuple[str, ...]
    scaling: Scaling
    estimators: list[Any]

    @classmethod
    def fit(cls, method: ScikitMethod, table: FeatureTable, seed: int) -> "FittedEstimator":
        target, scaling = TARGETS[method.target], table.scaling()
        classes = target.classes(table.windows.recordings)
        rows = np.concatenate([_as_rows(scaling, table.on_host(copy)) for copy in range(table.copies)])
        truth = np.tile(table.truth(target, classes), (table.copies, 1))
        answers = [truth.argmax(axis=1)] if method.target == "class" else truth.T.astype(int)
        return cls(method, classes, scaling, [method.estimator(seed).fit(rows, each) for each in answers])

    def score(self, windows: Windows) -> Output:
        return self.classify(host_features(self.method, windows, self.scaling.channel_rms))

    def classify(self, features: dict[str, np.ndarray]) -> Output:
        rows: Any = _as_rows(self.scaling, features)
        each: Any = [_log_probabilities(estimator, rows) for estimator in self.estimators]
        if self.method.target == "class":
            return Output(each[0], rows)
        log_odds: Any = np.stack([scores[:, 1] - scores[:, 0] for scores in each], axis=1)
        return Output(log_odds, rows)


def _as_rows(scaling: Scaling, features: dict[str, np.ndarray]) -> np.ndarray:
    standardised = standardise(scaling.arrays(), features)
    return np.hstack([values.reshape(len(values), -1) for _, values in sorted(standardised.items())])


def _log_probabilities(estimator: Any, rows: np.ndarray) -> np.ndarray:
    """An estimator without probabilities gives its margins, which rank the classes alike."""
    if hasattr(estimator, "predict_proba"):
        return np.log(np.maximum(estimator.predict_proba(rows), LEAST_PROBABILITY))
    margins = estimator.decision_function(rows)
    return margins if margins.ndim == 2 else special.log_expit(np.stack([-margins, margins], axis=1))
