import numpy as np
import pytest
from sklearn import metrics

import jaxbearing as jb
from jaxbearing.evaluation.metrics import score
from jaxbearing.evaluation.results import plain, record, summarise
from jaxbearing.methods.targets import TARGETS
from tests.toy import Toy, tones


def test_class_scores_are_scikit_learn_s_macro_means():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=200)
    logits = rng.normal(size=(200, 3)) + np.eye(3)[labels]
    scores = score(TARGETS["class"], logits, np.eye(3)[labels], ("a", "b", "c"))
    expected = metrics.precision_recall_fscore_support(labels, logits.argmax(1), average="macro")[:3]
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx(expected)
    assert scores.accuracy == np.mean(logits.argmax(1) == labels)


def test_fault_scores_ask_for_every_type_to_be_right():
    truth, logits = np.array([[1, 0], [0, 1], [0, 0], [1, 1]]), [[2, -1], [-2, 3], [1, -2], [0.5, 1]]
    scores = score(TARGETS["faults"], logits, truth, ("inner", "outer"))
    assert (scores.accuracy, scores.macro_auroc) == (0.75, (0.75 + 1) / 2)


def test_a_summary_gives_the_mean_and_lists_the_runs():
    untrained = Toy(recipe=jb.Recipe(epochs=1, learning_rate=1e-6))
    results = [jb.evaluate(untrained, tones(), seed=seed) for seed in (3, 4)]
    summary = plain(summarise([*map(record, results)]))
    first, second = (run["accuracy"] for run in summary["runs"])
    assert first != second
    assert summary["accuracy"] == pytest.approx((first + second) / 2)
    assert summary["accuracy_std"] == pytest.approx(abs(first - second) / 2**0.5)
    assert (summary["protocol"], summary["train_and_test_share"]) == ("time", ["recordings", "bearings"])
