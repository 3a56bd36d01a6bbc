from dataclasses import replace

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.data.splits import split
from jaxbearing.data.windows import conform
from jaxbearing.evaluation.shortcuts import shortcuts

CLASSES = ("inner", "outer", "ball")


def found(change):
    rng, recordings = np.random.default_rng(0), []
    for label in CLASSES:
        for run in range(5):
            noise = jb.Recording({"x": rng.normal(size=2000)}, 1000, label=label, rpm=1797 - len(recordings))
            recordings.append(conform(change(noise, run), ["x"], 1000, 100))
    return shortcuts(split(recordings, window=100, hop=100, shares=(0.7, 0.1, 0.2), protocol="time"))


def test_cues_that_cut_across_the_classes_are_none():
    assert (
        found(lambda r, run: replace(r, channels={"x": 2**run * r.channels["x"]}, condition=str(run))) == []
    )


@pytest.mark.parametrize(
    ("cue", "change"),
    [
        ("Loudness", lambda r: replace(r, channels={"x": r.channels["x"] / 100})),
        ("The sample rate", lambda r: replace(r, recorded_rate=4000)),
        ("The speed", lambda r: replace(r, rpm=1500)),
        ("The operating condition", lambda r: replace(r, condition="unloaded")),
    ],
)
def test_a_cue_that_gives_one_class_away_is_named(cue, change):
    (sentence,) = found(lambda recording, run: change(recording) if recording.label == "ball" else recording)
    assert sentence.startswith(f"{cue} alone separates 'ball', so")


def test_a_cue_that_only_narrows_the_choice_gives_its_share():
    levels = {"inner": (1, 1, 1, 1, 10), "outer": (10, 10, 10, 10, 100), "ball": (100, 100, 100, 100, 1)}
    (sentence,) = found(lambda r, run: replace(r, channels={"x": levels[r.label][run] * r.channels["x"]}))
    assert sentence.startswith("Loudness alone gets 80%")
