import csv
import io
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal

import jaxbearing as jb
from jaxbearing.data.windows import Windows
from jaxbearing.evaluation.stress import stressed
from jaxbearing.runs import holdout, training
from jaxbearing.training import checkpoints
from tests.toy import Toy, tones

SVM = jb.methods.SVM(window=32, hop=32, recipe=jb.Recipe(shares=(0.5, 0.2, 0.3), draws=1, min_windows=0))


@pytest.fixture
def splits(monkeypatch):
    """The split of every run that is really made."""
    made, train_and_score = [], holdout.train_and_score

    def spy(job, sides, *arguments, **options):
        made.append(sides)
        return train_and_score(job, sides, *arguments, **options)

    monkeypatch.setattr(holdout, "train_and_score", spy)
    return made


def places(side):
    return list(zip(side.owners.tolist(), side.starts.tolist(), strict=True))


def test_a_row_is_what_evaluate_gives_with_the_same_seeds():
    slow = Toy(recipe=jb.Recipe(epochs=1, learning_rate=1e-6))
    row = jb.compare([Toy(), slow], tones(), repeats=2, seed=3).rows["Toy (2)"]
    alone = [jb.evaluate(slow, tones(), seed=seed).scores.accuracy for seed in (3, 4)]
    assert [run["accuracy"] for run in row["runs"]] == alone
    assert row["accuracy_std"] == pytest.approx(np.std(alone, ddof=1))
    assert row["accuracy_std"] > 0


@pytest.mark.parametrize("protocol", ["time", "paper", "recording"])
def test_methods_answer_for_the_same_windows_whatever_their_own_shares_and_hops(splits, protocol):
    recordings = [
        replace(r, source=f"{r.source}-{seed}") for seed in range(4) for r in tones(length=1600, seed=seed)
    ]
    rows = jb.compare([Toy(), replace(SVM, hop=8)], recordings, protocol=protocol).rows
    assert places(splits[0].test) == places(splits[1].test)
    assert rows["Toy"]["accuracy"] > 0.95
    assert rows["SVM"]["accuracy"] > 0.95


def test_features_are_computed_once_for_methods_that_share_them(monkeypatch):
    calls, tables_for = [], training.tables_for
    monkeypatch.setattr(training, "tables_for", lambda *given: calls.append(1) or tables_for(*given))
    jb.compare([Toy(), Toy(recipe=jb.Recipe(epochs=1))], tones(), repeats=2)
    assert len(calls) == 1


def test_a_finished_run_is_made_again_only_if_its_data_settings_or_code_changed(
    splits, tmp_path, monkeypatch
):
    def made(methods, recordings, **options):
        splits.clear()
        rows = jb.compare(methods, recordings, folder=tmp_path, **options).rows
        return len(splits), rows

    count, first = made([Toy()], tones())
    assert (count, made([Toy()], tones())) == (1, (0, first))
    assert made({"renamed": Toy(), "new": SVM}, tones(), repeats=2)[0] == 3
    assert made([Toy()], tones(seed=1))[0] == 1
    assert made([Toy()], tones(), epochs=1)[0] == 1
    for path in tmp_path.glob("*.json"):
        if path.name != "run.json":
            path.write_text("{")
    assert made([Toy()], tones())[0] == 1

    def features(self, windows, context):
        return {"spectrum": jnp.abs(jnp.fft.rfft(windows[:, 0])) ** 2}

    assert made([type("Toy", (Toy,), {"features": features})()], tones())[0] == 1


def test_a_run_that_was_cut_short_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)

    def stop(done, total, status):
        if "epoch 1" in status:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jb.compare([Toy()], tones(), folder=tmp_path, progress=stop)
    said = []
    resumed = jb.compare([Toy()], tones(), folder=tmp_path, progress=lambda *report: said.append(report[2]))
    assert any("resuming" in status for status in said)
    got, expected = (
        each.rows["Toy"]["runs"][0]["history"] for each in (resumed, jb.compare([Toy()], tones()))
    )
    assert got == expected
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_each_condition_trains_in_turn_without_the_class_that_one_lacks(splits):
    recordings = [
        replace(r, condition=load, source=f"{r.source} {load}")
        for seed, load in enumerate(["light", "heavy", "odd"])
        for r in tones(["a", "b", "c"][: 3 - (load == "heavy")], seed=seed)
    ]
    # At the odd load the two tones change places, so no model can carry over to or from it.
    swap = {"a": "b", "b": "a", "c": "c"}
    recordings = [replace(r, label=swap[r.label]) if r.condition == "odd" else r for r in recordings]
    row = jb.compare([Toy()], recordings, protocol="condition").rows["Toy"]
    assert (row["classes"], row["accuracy_std"]) == (["a", "b"], None)
    assert {
        a: {b: round(s["accuracy"], 1) for b, s in tested.items()} for a, tested in row["conditions"].items()
    } == {
        "light": {"heavy": 1, "odd": 0},
        "heavy": {"light": 1, "odd": 0},
        "odd": {"light": 0, "heavy": 0},
    }
    for sides, load in zip(splits, row["conditions"], strict=True):
        assert {r.condition for r in sides.train.sources + sides.validation.sources} == {load}
        assert load not in {r.condition for r in sides.test.sources}


def spoiled(stress, seed=0):
    rng = np.random.default_rng(0)
    clean = {"a": 5 + 3 * rng.standard_normal(2**16), "b": 1e-3 * rng.standard_normal(2**16)}
    windows = stressed(Windows.cut([jb.Recording(clean, 1.0)], 64, 64), stress, seed)
    return clean, {name: windows.recordings[0].channels[name] - clean[name] for name in clean}


@pytest.mark.parametrize(
    ("colour", "slope"), [("white", 0), ("pink", -1), ("brown", -2), ("blue", 1), ("impulsive", 0)]
)
def test_noise_has_its_stated_level_and_colour_on_each_channel(colour, slope):
    clean, noise = spoiled(jb.Noise(-4, colour))
    for name in clean:
        assert 10 * np.log10(clean[name].var() / noise[name].var()) == pytest.approx(-4)
    frequencies, power = signal.welch(noise["a"])
    assert np.polyfit(np.log(frequencies[3:-1]), np.log(power[3:-1]), 1)[0] == pytest.approx(slope, abs=0.05)
    assert abs(np.corrcoef(np.diff(noise["a"]), np.diff(noise["b"]))[0, 1]) < 0.05
    assert np.array_equal(noise["a"], spoiled(jb.Noise(-4, colour))[1]["a"])


def test_hum_is_the_mains_and_impulsive_noise_is_sparse():
    samples, rng = np.resize([1.0, -1.0], 1000), np.random.default_rng(0)
    hum, clicks = (
        jb.Noise(0, kind).corrupt("x", samples, 1000, rng) - samples for kind in ("hum", "impulsive")
    )
    assert np.flatnonzero(np.abs(np.fft.rfft(hum)) > 1e-6).tolist() == [50, 150, 250]
    assert (hum.var(), np.count_nonzero(clicks)) == (pytest.approx(1), 10)


def test_a_failure_touches_its_own_channel_alone():
    clean, change = spoiled(jb.SensorFailure("a"))
    assert np.array_equal(change["a"], -clean["a"])
    assert not change["b"].any()
    clean, change = spoiled(jb.SensorFailure("b", "swamped"))
    assert change["b"].var() == pytest.approx(100 * clean["b"].var())
    assert not change["a"].any()


def test_names_stay_text_in_every_format():
    names = ["=1+1", "[red] $a_{$ 100% \\input", "内圈"]
    found = jb.compare(dict.fromkeys(names, Toy()), tones(), stresses=[jb.Noise(-30), jb.SensorFailure("x")])
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert [row["method"] for row in rows] == ["'=1+1", *names[1:]]
    assert float(rows[0]["accuracy"]) == 1
    assert float(rows[0]["accuracy, white noise at -30 dB"]) < 0.6
    assert float(rows[0]["accuracy, x dead"]) == pytest.approx(1 / 3)
    assert r"{[}red{]} \$a\_\{\$ 100\% \textbackslash{}input & 100.00" in found.to_latex()
    assert all(name in str(found) for name in names)


@pytest.mark.parametrize("target", ["class", "faults"])
def test_the_svm_is_scored_on_two_classes_and_never_saved(target):
    svm = replace(SVM, target=target)
    assert jb.evaluate(svm, tones(["inner", "outer"])).scores.accuracy > 0.95
    with pytest.raises(jb.JaxbearingError, match="makes no model"):
        jb.fit(svm, tones())


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ([], {}, "one or more Method"),
        (Toy(), {}, "a list or dict"),
        ([Toy], {}, "a Method value"),
        ([Toy()], {"repeats": 0}, "repeats must be"),
        ([Toy()], {"stresses": [0]}, "jb.Noise"),
        ([Toy()], {"stresses": [jb.SensorFailure("y")]}, "failed sensor must be a channel"),
        ([Toy()], {"protocol": "condition"}, "names none"),
        ([Toy(), Toy(window=10**5)], {}, "fewer than one window"),
    ],
)
def test_mistakes_are_refused_before_the_first_run(splits, methods, options, message):
    with pytest.raises(jb.JaxbearingError, match=message):
        jb.compare(methods, tones(), **options)
    assert not splits
