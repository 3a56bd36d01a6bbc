"""What a report shows of one run's test set, beyond its scores. For a `class` target."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix

from jaxbearing.data.windows import sample_rate_of
from jaxbearing.evaluation.holdout import Result
from jaxbearing.inference.batching import scaled_samples
from jaxbearing.methods.base import Illustration
from jaxbearing.training.review import Epoch

MAP_POINTS = 600


@dataclass(frozen=True)
class ClassView:
    """Plain values, so that a study can keep them. Classes are given by their index in `classes`."""

    classes: list[str]
    confusion: list[list[int]]  # [true, predicted]
    map_points: list[list[float]]  # [point, 2], by t-SNE
    map_classes: list[int]


@dataclass(frozen=True, eq=False)
class Evidence:
    view: ClassView
    history: list[Epoch]
    true: np.ndarray
    predicted: np.ndarray
    illustrations: list[Illustration]
    window_seconds: float

    @property
    def illustrated_classes(self) -> list[str]:
        return [self.view.classes[index] for index in np.unique(self.true)]


def _answers(result: Result) -> tuple[np.ndarray, np.ndarray]:
    return result.truth.argmax(axis=1), np.asarray(result.output.logits).argmax(axis=1)


def class_view(result: Result) -> ClassView:
    classes, (true, predicted) = result.model.classes, _answers(result)
    shown = np.random.default_rng(result.seed).permutation(len(true))[:MAP_POINTS]
    tsne = TSNE(perplexity=min(30, len(shown) / 3), max_iter=500, init="random", random_state=result.seed)
    return ClassView(
        classes=list(classes),
        confusion=confusion_matrix(true, predicted, labels=range(len(classes))).tolist(),
        map_points=tsne.fit_transform(result.output.embedding[shown]).astype(float).round(2).tolist(),
        map_classes=true[shown].tolist(),
    )


def gather_evidence(result: Result) -> Evidence:
    method, test = result.model.method, result.split.test
    sample_rate = sample_rate_of(test.recordings[0])
    present = result.truth.any(axis=0)
    examples = scaled_samples(test[result.truth.argmax(axis=0)[present]], result.model.scaling.channel_rms)
    illustrations = method.illustrate(jnp.asarray(examples), sample_rate)
    return Evidence(
        class_view(result), result.history, *_answers(result), illustrations, method.window / sample_rate
    )
