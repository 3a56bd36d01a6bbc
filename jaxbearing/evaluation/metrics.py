"""Scores of a network's answers against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from jaxtyping import ArrayLike
from sklearn import metrics

from jaxbearing.methods.targets import Target


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    windows: int


@dataclass(frozen=True)
class Headline:
    """Fractions. Precision, recall, F1 and AUROC are means over the classes in the test set."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    macro_auroc: float


@dataclass(frozen=True)
class Scores(Headline):
    per_class: dict[str, ClassScores]


def mean_headline(scores: Sequence[Headline]) -> Headline:
    return Headline(*(float(np.mean([getattr(each, f.name) for each in scores])) for f in fields(Headline)))


def score(target: Target, logits: ArrayLike, truth: np.ndarray, classes: tuple[str, ...]) -> Scores:
    logits = np.asarray(logits, np.float64)
    answers, probabilities = np.asarray(target.decide(logits)), target.probabilities(logits)
    per_class, present = {}, truth.any(axis=0)
    for name, true, answered in zip(classes, truth.T, answers.T, strict=True):
        *rates, _ = metrics.precision_recall_fscore_support(true, answered, average="binary", zero_division=0)
        per_class[name] = ClassScores(float(rates[0]), float(rates[1]), float(rates[2]), int(true.sum()))
    # A class that the test set lacks has no recall, and one that fills it has no AUROC.
    rows = np.array([(each.precision, each.recall, each.f1) for each in per_class.values()])
    precision, recall, f1 = (rows[present] if present.any() else rows).mean(axis=0).tolist()
    mixed = np.flatnonzero(present & ~truth.all(axis=0))
    auroc = np.mean([metrics.roc_auc_score(truth[:, at], probabilities[:, at]) for at in mixed] or [np.nan])
    return Scores(
        float((answers == truth).all(axis=1).mean()), precision, recall, f1, float(auroc), per_class
    )
