"""What gives the classes away with no diagnosis at all, measured on a split.

Each cue, alone, is learned on the training side and scored on the test side, as the method is.
"""

import numpy as np
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Split, class_of
from jaxbearing.data.windows import RATE_TOLERANCE, Windows
from jaxbearing.inference.batching import batches
from jaxbearing.inference.novelty import fair_sample
from tfds_builders.messages import listing

WINDOWS = 1024  # a side
SEPARATES = 0.95  # a class's F1
WORTH_TELLING = 0.5  # of the way from the commonest class's share to all
SAME_SPEED = 0.01


def _loudness(windows: Windows) -> np.ndarray:
    """[window, channel], in dB."""
    powers = [np.square(windows[rows].samples()).mean(axis=-1) for rows in batches(len(windows))]
    return 10 * np.log10(np.concatenate(powers) + 1e-300)


def _grouped(values: list[float | None], tolerance: float) -> np.ndarray:
    """A number for each run of nearly equal values. A value that is not known joins the commonest."""
    known = [value for value in values if value] or [1.0]
    usual = np.quantile(known, 0.5, method="lower")
    levels, places = np.unique(np.log([value or usual for value in values]), return_inverse=True)
    return np.cumsum(np.diff(levels, prepend=levels[0]) > tolerance)[places, None]


def _settings(sources: list[Recording]) -> dict[str, np.ndarray]:
    conditions = np.unique([source.condition or "" for source in sources], return_inverse=True)[1]
    return {
        "The sample rate": _grouped([s.recorded_rate or s.sample_rate for s in sources], RATE_TOLERANCE),
        "The speed": _grouped([source.rpm for source in sources], SAME_SPEED),
        "The operating condition": conditions[:, None] == np.arange(conditions.max() + 1)[None],
    }


def shortcuts(split: Split) -> list[str]:
    """A sentence for each cue that alone tells a class apart, or gets much of the test side right."""
    train, test = (fair_sample(side, WINDOWS) for side in (split.train, split.test))
    sources = train.sources + test.sources
    known, asked = np.split(np.array([class_of(source) for source in sources]), [len(train)])
    names, counts = np.unique(asked, return_counts=True)
    guess = counts.max() / len(asked)
    sentences = []
    cues = {"Loudness": np.concatenate([_loudness(train), _loudness(test)]), **_settings(sources)}
    for cue, values in cues.items() if len(names) > 1 else ():
        tree = DecisionTreeClassifier(max_leaf_nodes=2 * len(names), random_state=0)
        answers = tree.fit(values[: len(train)], known).predict(values[len(train) :])
        right = np.mean(answers == asked)
        scores = f1_score(asked, answers, labels=names, average=None)
        apart = names[(scores >= SEPARATES) & (right > guess)]
        figure = f"gets {right:.0%} of test windows right (the commonest class is {guess:.0%})"
        if len(apart):
            which = "every class" if len(apart) == len(names) else listing(apart)
            sentences.append(
                f"{cue} alone separates {which}, so a high score there is no proof of a diagnosis. "
                f"In all, it {figure}."
            )
        elif right >= guess + WORTH_TELLING * (1 - guess):
            sentences.append(f"{cue} alone {figure}, so only the score above that is the method's own.")
    return sentences
