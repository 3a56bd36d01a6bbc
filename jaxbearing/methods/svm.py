"""The classical baseline of MTSF-FM's paper."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxtyping import Array

from jaxbearing.methods.base import Context, Features, ScikitMethod
from jaxbearing.methods.mtsf_fm import MTSFFM, log_statistics
from jaxbearing.methods.recipe import Recipe
from jaxbearing.methods.series_baselines import NOISE


@dataclass(frozen=True, kw_only=True)
class SVM(ScikitMethod):
    """A support vector machine with a Gaussian kernel, on MTSF-FM's 13 statistics. `penalty` is its C."""

    name: ClassVar[str] = "SVM"

    window: int = MTSFFM.window
    hop: int = 256
    penalty: float = 10.0
    recipe: Recipe = Recipe(shares=MTSFFM.recipe.shares, min_windows=4000, draws=3).over(NOISE)

    def features(self, windows: Array, context: Context) -> Features:
        return {"statistics": log_statistics(windows[:, 0], context.sample_rate)}

    def estimator(self, seed: int) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.penalty)
