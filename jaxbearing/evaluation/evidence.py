"""What a report shows of one run's test side, beyond its scores. For a `class` target."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix

from jaxbearing.evaluation.holdout import Result
from jaxbearing.method import Illustration
from jaxbearing.training.features import scaled_samples
from jaxbearing.training.loop import Epoch

MAP_POINTS = 600


@dataclass(frozen=True, eq=False)
class Evidence:
    """Classes are given by their index in `classes`."""

    classes: tuple[str, ...]
    history: list[Epoch]
    true: np.ndarray
    predicted: np.ndarray
    confusion: np.ndarray  # [true, predicted]
    map_points: np.ndarray  # [point, 2], by t-SNE
    map_classes: np.ndarray
    illustrations: list[Illustration]
    window_seconds: float


def gather_evidence(result: Result) -> Evidence:
    model = result.model
    true, predicted = result.truth.argmax(axis=1), result.output.logits.argmax(axis=1)
    shown = np.random.default_rng(result.seed).permutation(len(true))[:MAP_POINTS]
    tsne = TSNE(perplexity=min(30, len(shown) / 3), max_iter=500, init="random", random_state=result.seed)
    examples = scaled_samples(result.split.test[result.truth.argmax(axis=0)], model.scaling.channel_rms)
    return Evidence(
        model.classes,
        result.history,
        true,
        np.asarray(predicted),
        confusion_matrix(true, predicted, labels=range(len(model.classes))),
        tsne.fit_transform(result.output.embedding[shown]),
        true[shown],
        model.method.illustrate(jnp.asarray(examples), model.sample_rate),
        model.method.window / model.sample_rate,
    )
