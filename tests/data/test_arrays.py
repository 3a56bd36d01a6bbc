"""Arrays in and out: `jb.split`, `jb.from_arrays`, and a test set of one's own."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from tests.toy import Toy, tones


def test_the_sets_hold_the_recordings_own_windows_one_by_one_and_as_arrays():
    sets = jb.split(tones(), window=32, hop=16)
    assert (sets.classes, sets.protocol, sets.sample_rate) == (("inner", "outer", "ball"), "time", 1000)
    X, y = sets.train.arrays()
    assert (X.shape, X.dtype, np.bincount(y).tolist()) == ((429, 1, 32), np.float32, [143] * 3)
    samples = tones()[1].channels["x"][16:48]
    np.testing.assert_allclose(X[144, 0], samples - samples.mean(), atol=1e-6)
    copy = pickle.loads(pickle.dumps(sets.train))  # as a loader's worker gets it
    assert repr(copy) == repr(sets.train) != repr(sets.test)
    assert np.array_equal([each["x"] for each in copy], X)
    assert (copy[-1]["y"], len(copy)) == (2, 429)


@given(st.integers(0, 1000))
def test_rows_of_one_group_stay_in_one_set(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(12), 3))
    recordings = jb.from_arrays(rng.normal(size=(36, 2, 16)), groups % 2, sample_rate=100, groups=groups)
    sets = jb.split(recordings, window=16, seed=seed)
    owners = [set(groups[each.windows.owners]) for each in (sets.train, sets.validation, sets.test)]
    assert sum(map(len, owners)) == 12
    assert (sets.protocol, sets.shared, sets.channels) == ("bearing", [], ("1", "2"))


def test_a_model_s_logits_are_in_the_order_of_the_indices():
    X, y = jb.split(tones(), window=32).train.arrays()
    y = np.array([10, 2, 0])[y]
    model = jb.fit(Toy(), jb.from_arrays(X, y, sample_rate=1000))
    assert model.classes == ("0", "2", "10")
    assert np.array_equal(np.array([0, 2, 10])[model.logits(X).argmax(axis=1)], y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": np.ones((2, 50, 3))}, "swap its last two axes"),
        ({"X": [[1, 2], [3]]}, "equal length"),
        ({"X": np.ones(2)}, r"\[n, channel, time\]"),
        ({"y": np.eye(2)}, "one value for each of the 2 rows"),
        ({"y": [0.5, 1]}, "indices or names"),
        ({"y": [np.nan, 1]}, "missing value"),
        ({"classes": ["only"]}, "y holds 1"),
        ({"groups": [1]}, "groups must have one value"),
        ({"channels": ["a", "b"]}, "1 different names"),
        ({"sample_rate": "1000"}, "must be a positive number"),
    ],
)
def test_wrong_arrays_are_refused_by_name(changes, message):
    with pytest.raises(jb.ArgumentError, match=message):
        jb.from_arrays(**{"X": np.ones((2, 8)), "y": [0, 1], "sample_rate": 1000} | changes)


def test_a_test_set_of_one_s_own_may_have_another_rate_order_and_channel_name_and_fewer_classes(tmp_path):
    test = [
        replace(each, channels={"y": each.channels["x"]}) for each in tones(sample_rate=2500, seed=1)[:0:-1]
    ]
    result = jb.evaluate(Toy(), tones(), test=test)
    assert {each.label for each in result.split.test.sources} == {"outer", "ball"}
    assert len(result.split.train) + len(result.split.validation) == 3 * 102
    assert (result.scores.accuracy, result.scores.f1, result.scores.macro_auroc) == (1, 1, 1)
    assert "Protocol given" in str(result)

    result.save(tmp_path / "out")
    saved = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*")}
    assert saved >= {"report.html", "model/model.json", "history.csv", "tables/scores.tex"}
    assert (tmp_path / "out/figures/confusion-matrix.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads((tmp_path / "out/metrics.json").read_text())["accuracy"] == 1
    with pytest.raises(jb.DataError, match="never overwritten"):
        result.save(tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": tones(("inner", "cage"), seed=1)}, "the test set has the classes 'cage'"),
        ({"test": tones()[1:]}, "tone 2 in the test set shares samples with tone 2"),
        ({"test": tones(seed=1), "protocol": "time"}, "left out where a test set is given"),
        ({"test": (np.ones((3, 32)), np.ones(3))}, "test must be a list of jb.Recording"),
    ],
)
def test_an_unfit_test_set_is_refused_by_name(options, message):
    with pytest.raises(jb.JaxbearingError, match=message):
        jb.evaluate(Toy(), tones(), **options)
