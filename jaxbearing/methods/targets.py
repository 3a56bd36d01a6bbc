"""What a network is asked: one class, or a yes or no for each fault type. The choice carries the loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optax
from jaxtyping import Array, ArrayLike
from scipy import special

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError

Scores = Array | np.ndarray
Weights = Any  # a number for each class, or None


class OneClass:
    def names(self, recording: Recording) -> Sequence[str]:
        if recording.label is None:
            raise DataError(f"{recording.name} has no label, so it cannot be learned from or scored")
        return [recording.label]

    def classes(self, recordings: Sequence[Recording]) -> tuple[str, ...]:
        classes = tuple(dict.fromkeys(name for recording in recordings for name in self.names(recording)))
        places = {recording.label: recording.class_index for recording in reversed(recordings)}
        if None not in places.values():
            classes = tuple(sorted(classes, key=lambda name: places[name] or 0))
        if len(classes) < 2:
            raise DataError(f"training needs two or more classes, got {list(classes)}")
        return classes

    def loss(self, logits: Array, truth: Array, smoothing: float = 0.0, weights: Weights = None) -> Array:
        losses = optax.softmax_cross_entropy(logits, _smoothed(truth, smoothing, truth.shape[-1]))
        return (
            losses if weights is None else losses * (truth * np.array([weights], np.float32)).sum(axis=-1)
        ).mean()

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        return special.softmax(logits, axis=-1)

    def decide(self, scores: Scores, even: float = 0.0) -> Scores:
        return scores.argmax(-1)[:, None] == np.arange(scores.shape[-1])[None]


class EachFault:
    def names(self, recording: Recording) -> Sequence[str]:
        if recording.faults is None or not set(recording.faults) <= set(FAULT_TYPES):
            raise DataError(
                f"{recording.name} must list its faults among {FAULT_TYPES}, got {recording.faults}"
            )
        return recording.faults

    def classes(self, recordings: Sequence[Recording]) -> tuple[str, ...]:
        seen = {name for recording in recordings for name in self.names(recording)}
        if not seen:
            raise DataError("training needs a recording with a fault, and all are healthy")
        return tuple(name for name in FAULT_TYPES if name in seen)

    def loss(self, logits: Array, truth: Array, smoothing: float = 0.0, weights: Weights = None) -> Array:
        """A fault's weight applies to the windows that have it."""
        losses = optax.sigmoid_binary_cross_entropy(logits, _smoothed(truth, smoothing, 2))
        return (
            losses if weights is None else losses * (1 + truth * (np.array([weights], np.float32) - 1))
        ).mean()

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        return special.expit(logits)

    def decide(self, scores: Scores, even: float = 0.0) -> Scores:
        """`even` is the score at even odds: 0 for logits, 0.5 for probabilities."""
        return scores > even


Target = OneClass | EachFault
TARGETS: dict[str, Target] = {"class": OneClass(), "faults": EachFault()}


def _smoothed(truth: Array, smoothing: float, answers: int) -> Array:
    return (1 - smoothing) * truth + smoothing / answers if smoothing else truth


def weights_of(given: Any, classes: Sequence[str], truth: np.ndarray) -> Weights:
    """A recipe's `class_weights` as a number for each class. `truth` has a row for each training window."""
    if given is None:
        return None
    if given == "balanced":
        counts, is_exclusive = np.maximum(truth.sum(axis=0), 1), (truth.sum(axis=1) == 1).all()
        return (len(truth) / len(classes) if is_exclusive else len(truth) - counts) / counts
    if isinstance(given[0], tuple):
        if unknown := [name for name, _ in given if name not in classes]:
            raise ArgumentError(f"class_weights names {unknown}, which are not among {list(classes)}")
        return [dict(given).get(name, 1.0) for name in classes]
    if len(given) != len(classes):
        raise ArgumentError(f"class_weights must have a weight for each of {list(classes)}, got {len(given)}")
    return given


def truth_of(target: Target, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """[recording, class]: 1 where the recording is of that class, else 0."""
    rows = [[name in target.names(recording) for name in classes] for recording in recordings]
    return np.array(rows, np.float32).reshape(len(recordings), len(classes))
