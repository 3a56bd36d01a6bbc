"""Both papers' methods from files to report: on every dataset's layout, and on real recordings."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax

import jaxbearing as jb
from jaxbearing.data.splits import split
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.training.preparation import prepare
from tests.builders import layouts
from tests.builders.conftest import data_dir  # noqa: F401
from tests.commands import run_experiment

CPU = {"JAX_PLATFORMS": "cpu"}
BRIEF = jb.Recipe(epochs=1, batch_size=8, draws=1, min_windows=0, shares=(0.7, 0.1, 0.2))
SMALL_MFFD = MFFD(window=256, hop=512, image_widths=(8,), order=2, series_widths=(4,) * 6, recipe=BRIEF)
SMALL_MTSF_FM = replace(MTSFFM(), hop=1024, widths=(4,) * 5, recipe=replace(BRIEF, draws=2))


@pytest.mark.parametrize(
    ("method", "dataset", "channels", "classes", "protocol", "figure"),
    [
        (SMALL_MFFD, "ottawa", ["vibration", "sound"], 5, "time", "What SSA kept and removed"),
        (
            SMALL_MFFD,
            "paderborn",
            ["vibration_1", "phase_current_1"],
            8,
            "recording",
            "Spectrogram per class",
        ),
        (SMALL_MTSF_FM, "sq", ["vibration"], 7, "time", "Wavelet images"),
    ],
)
def test_simulated_files_in_a_dataset_s_layout(
    method, dataset, channels, classes, protocol, figure, tmp_path
):
    source = getattr(layouts, f"write_{dataset}")(tmp_path / "source", duration=0.1)
    run_experiment(method, ["--dataset", dataset, "--source", source, "--out", tmp_path / "out"])
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (metrics["channels"], len(metrics["classes"]), metrics["protocol"]) == (
        channels,
        classes,
        protocol,
    )
    assert list(metrics["branches"]) == (["image", "series"] if method is SMALL_MFFD else [])
    assert (metrics["settings"].get("stft_size"), metrics["settings"].get("stft_hop")) == (
        (32, 8) if method is SMALL_MFFD else (None, None)
    )
    assert figure in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "options"), [("mffd", "--epochs 2 --devices 2"), ("mtsf_fm", "--epochs 2")])
def test_real_cwru_and_the_saved_model_in_another_process(name, options, recordings_folder, tmp_path):
    source = recordings_folder / "cwru"
    command = [sys.executable, "-m", f"experiments.{name}", "--dataset", "cwru", "--source", source]
    subprocess.run([*command, "--out", tmp_path / "out", *options.split()], check=True, env=os.environ | CPU)
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (metrics["protocol"], len(metrics["classes"])) == ("time", 10)
    assert metrics["command"].startswith(f"python -m experiments.{name} --dataset cwru --source ")
    assert metrics["accuracy"] > 0.97  # after a fraction of the default's epochs

    model = jb.load_model(tmp_path / "out/model")
    recordings, method = jb.load_dataset("cwru", source=source), model.method
    conformed, hop = prepare(method, recordings, None)
    windows = split(conformed, window=method.window, hop=hop, shares=method.recipe.shares).validation
    truth = [model.classes.index(recording.label) for recording in windows.sources]
    losses = -log_softmax(model.score(windows).logits, axis=1)[np.arange(len(truth)), truth]
    assert losses.mean() == pytest.approx(metrics["runs"][0]["history"][-1]["validation_loss"], rel=1e-3)
    for recording in recordings:
        assert model.predict(recording).label == recording.label
    assert model.predict(jb.read(source / "97.mat")).label == "normal"  # at its own 48 kHz
    unseen_load = model.predict(jb.read(source / "131.mat"))
    assert unseen_load.label == "outer-007"
    assert np.isfinite(unseen_load.window_probabilities).all()

    rng = np.random.default_rng(0)
    for noise, recording in product((jb.Noise(0, "pink"), jb.Noise(0, "hum")), recordings):
        channels = {key: noise.corrupt(key, x[:12_000], 12_000, rng) for key, x in recording.channels.items()}
        assert model.predict(replace(recording, channels=channels)).label == recording.label, noise


def test_mffd_s_series_branch_learns_from_simulated_motor_current():
    result = jb.evaluate(
        MFFD(branches=("series",), recipe=jb.Recipe(draws=1)),
        jb.load_dataset("simulated"),
        channels=["current"],
    )
    assert result.scores.accuracy >= 0.95
    recording = jb.simulate("outer", bearing=99)
    assert result.model.predict(recording).label == "outer"
    drowned = jb.Noise(10).corrupt("current", recording.channels["current"], 12_000, np.random.default_rng(0))
    assert result.model.predict(jb.Recording({"current": drowned}, 12_000)).label == "unfamiliar"
