"""What release 0.3.0 stored opens whole. Its samples hold simulated data, and are never made again."""

import json
import shutil
from operator import attrgetter
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.evaluation import unseen_splits
from jaxbearing.methods.base import settings_of
from jaxbearing.methods.stored import as_in_0_3_0
from jaxbearing.runs.identity import changes
from tests.builders.conftest import data_dir  # noqa: F401
from tests.commands import run_experiment, run_unseen
from tests.released.jobs import METHOD, ROWS, SAMPLES, SOURCE, bearings, unseen_methods

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())  # from runs of 0.3.0 that were not stopped
SEVERAL_GPUS = jax.default_backend() != "cpu" and jax.device_count() > 1
pytestmark = pytest.mark.skipif(SEVERAL_GPUS, reason="the samples were made on one device")


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


def assert_holds(got, expected, path=""):
    """Every entry of 0.3.0's metrics.json is there with its value, but for the time, device and t-SNE."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"seconds", "device", "map_points"}:
            assert_holds(got[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            assert_holds(*pair, f"{path}/{index}")
    else:
        assert got == pytest.approx(expected, abs=1e-3), path


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_model_gives_its_predictions():
    channels = np.load(Path(__file__).parents[1] / "inference" / "format-2" / "simulated.npz")
    prediction = jb.load_model(SAMPLES / "model").predict(jb.Recording(dict(channels), 12_000))
    np.testing.assert_allclose(prediction.window_probabilities, EXPECTED["model"], atol=1e-4)


@pytest.mark.parametrize(("name", "stored"), json.loads((SAMPLES / "presets.json").read_text()).items())
def test_a_stopped_run_of_any_preset_goes_on_with_the_settings_that_it_began_with(name, stored):
    method = as_in_0_3_0(attrgetter(name)(jb.methods)())
    assert list(changes(stored, settings_of(method))) == []


def test_a_setting_that_the_user_chose_is_not_taken_back_to_0_3_0():
    method = as_in_0_3_0(jb.methods.MFFD(ssa_rank=8, recipe=jb.Recipe(coloured=0.5)))
    assert (method.ssa_rank, method.recipe.coloured, method.remove_tone) == (8, 0.5, False)


def test_a_prepared_dataset_opens(data_dir):  # noqa: F811
    shutil.copytree(SAMPLES / "prepared-dataset", data_dir / "ottawa/paper/1.0.0")
    recordings = jb.load_dataset("ottawa")
    assert [recording.label for recording in recordings] == ["healthy", "inner", "outer", "ball", "cage"]
    assert recordings[4].channels["vibration"].mean() == pytest.approx(4.018376)


def test_a_stopped_experiment_keeps_its_first_seed_and_resumes_its_second(tmp_path, monkeypatch, capsys):
    out = shutil.copytree(SAMPLES / "experiment", tmp_path / "runs" / "stopped")
    first = json.loads((out / "checkpoints/run-0.json").read_text())["run"]
    monkeypatch.chdir(tmp_path)
    run_experiment(METHOD, [*SOURCE, "--repeats", 2])
    errors = capsys.readouterr().err
    assert "seed 0: features" not in errors
    assert "seed 1: resuming at step 16 of 44" in errors
    assert metrics_in(out)["runs"][0]["seconds"] == first["seconds"]
    assert_holds(metrics_in(out), EXPECTED["experiment"])


def test_a_stopped_study_keeps_its_runs_and_its_other_study(tmp_path, monkeypatch, capsys):
    out = shutil.copytree(SAMPLES / "study", tmp_path / "runs" / "stopped")
    branches = metrics_in(out)["studies"]["branches"]
    monkeypatch.chdir(tmp_path)
    studies = {"noise": jb.Study("Noise", ROWS, shows="noise")}
    run_experiment(METHOD, [*SOURCE, "--repeats", 2, "--study", "noise"], lambda method: studies)
    errors = capsys.readouterr().err
    assert errors.count(": features") == 1
    assert "brief, seed 1: resuming at step 16 of 22" in errors
    assert_holds(metrics_in(out)["studies"], EXPECTED["study"]["studies"] | {"branches": branches})
    assert (out / "report.html").read_text(encoding="utf-8").count("-4 dB white") == 2


def test_a_stopped_unseen_bearing_study_keeps_its_finished_method(tmp_path, monkeypatch, capsys):
    out = shutil.copytree(SAMPLES / "unseen", tmp_path / "out")
    monkeypatch.setattr(unseen_splits, "simulated_dataset", bearings)
    run_unseen(unseen_methods, list, ["--repeats", 2, "--epochs", 3, "--out", out])
    assert "envelope, split 2 of 2: features" not in capsys.readouterr().err
    assert_holds(metrics_in(out), EXPECTED["unseen"])
