"""What a model says about a recording: one label, and the labels over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from jaxbearing.methods.targets import Target

UNFAMILIAR = "unfamiliar"
STEP_SECONDS = 0.5  # of the timeline; a single window's label would flicker


@dataclass(frozen=True)
class Answer:
    """The mean over some windows.

    Attributes:
        label: The likeliest class; for a `faults` target, those found joined by `+`, or `healthy`.
        unfamiliar: Why most of the windows are unlike anything in training, or None. With a reason, the
            label is `unfamiliar` and the probabilities are even.
        failed_sensors: The channels that were dead or swamped in some window, which the other answered for.
    """

    label: str
    probabilities: dict[str, float]
    unfamiliar: str | None
    failed_sensors: tuple[str, ...]


@dataclass(frozen=True)
class Period(Answer):
    """From `start` to `end`, in seconds."""

    start: float
    end: float


@dataclass(frozen=True)
class Prediction(Answer):
    """The answer for a whole recording, for its periods, and for each window.

    Attributes:
        times: Where each window starts, in seconds.
        window_probabilities: [window, class], in the order of `probabilities`. Even for an unfamiliar window.
        window_familiar: [window], whether it is like one in training.
        timeline: A new period begins where the label changes, or a sensor fails or recovers.
    """

    times: np.ndarray
    window_probabilities: np.ndarray
    window_familiar: np.ndarray
    timeline: list[Period]


def conclude(
    target: Target,
    classes: Sequence[str],
    channels: Sequence[str],
    probabilities: np.ndarray,
    reasons: np.ndarray,
    reason_texts: Sequence[str | None],
    times: np.ndarray,
    window_seconds: float,
) -> Prediction:
    """From each window's probabilities, index into `reason_texts`, and start."""
    even = target.probabilities(np.zeros(len(classes)))

    @lru_cache(maxsize=1)  # A short recording is one step, one period and the whole.
    def answer(first: int, stop: int) -> tuple[str, dict[str, float], str | None, tuple[str, ...]]:
        counts = np.bincount(np.maximum(reasons[first:stop], 0), minlength=len(reason_texts))
        failed = tuple(name for at, name in enumerate(channels) if -1 - at in reasons[first:stop])
        if 2 * counts[0] < stop - first:
            reason = reason_texts[1 + int(counts[1:].argmax())]
            return UNFAMILIAR, dict(zip(classes, even.tolist(), strict=True)), reason, failed
        mean = probabilities[first:stop].mean(axis=0, dtype=np.float64)
        found = [classes[at] for at in np.flatnonzero(target.decide(mean[None], even=0.5)).tolist()]
        return "+".join(found) or "healthy", dict(zip(classes, mean.tolist(), strict=True)), None, failed

    count = int(np.clip(times[-1] // STEP_SECONDS, 1, len(times)))
    edges = np.linspace(0, len(times), count + 1).astype(int).tolist()
    bounds = [*times[edges[:-1]].tolist(), float(times[-1] + window_seconds)]

    def state(step: int) -> tuple:
        label, _, _, failed = answer(edges[step], edges[step + 1])
        return label, failed

    timeline = []
    for _, run in groupby(range(count), state):
        steps = list(run)
        first, stop = steps[0], steps[-1] + 1
        timeline.append(Period(*answer(edges[first], edges[stop]), bounds[first], bounds[stop]))
    return Prediction(*answer(0, len(times)), times, probabilities, reasons <= 0, timeline)
