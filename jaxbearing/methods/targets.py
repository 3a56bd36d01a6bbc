"""What a network is asked: one class, or a yes or no for each fault type. The choice carries the loss."""

from collections.abc import Sequence

import numpy as np
import optax
from jaxtyping import Array, ArrayLike
from scipy import special

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.data.recording import Recording
from jaxbearing.errors import DataError

Scores = Array | np.ndarray


class OneClass:
    def names(self, recording: Recording) -> Sequence[str]:
        if recording.label is None:
            raise DataError(f"{recording.name} has no label, so it cannot be learned from or scored")
        return [recording.label]

    def classes(self, recordings: Sequence[Recording]) -> tuple[str, ...]:
        classes = tuple(dict.fromkeys(name for recording in recordings for name in self.names(recording)))
        if len(classes) < 2:
            raise DataError(f"training needs two or more classes, got {list(classes)}")
        return classes

    def loss(self, logits: Array, truth: Array) -> Array:
        return optax.softmax_cross_entropy(logits, truth).mean()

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

    def loss(self, logits: Array, truth: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(logits, truth).mean()

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        return special.expit(logits)

    def decide(self, scores: Scores, even: float = 0.0) -> Scores:
        """`even` is the score at even odds: 0 for logits, 0.5 for probabilities."""
        return scores > even


Target = OneClass | EachFault
TARGETS: dict[str, Target] = {"class": OneClass(), "faults": EachFault()}


def truth_of(target: Target, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """[recording, class]: 1 where the recording is of that class, else 0."""
    rows = [[name in target.names(recording) for name in classes] for recording in recordings]
    return np.array(rows, np.float32).reshape(len(recordings), len(classes))
