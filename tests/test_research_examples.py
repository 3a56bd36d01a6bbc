"""The examples of docs/research.md run on public names alone. MFFD is far smaller here, to be quick."""

import json
import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import signal

import jaxbearing as jb
from jaxbearing.data.simulator import simulated_dataset
from tests.test_docs import blocks

IMPORTS, CONTRASTIVE, OWN_LOOP, REAL_MACHINES, TRANSFER, SALIENCY = blocks("research.md", "python")


@dataclass(frozen=True, kw_only=True)
class SmallMFFD(jb.methods.MFFD):
    window: int = 256
    hop: int = 256
    normalise: bool = False  # So small a network needs the loudness to learn from.
    order: int = 2
    image_widths: tuple[int, ...] = (8,)
    branches: tuple[str, ...] = ("image",)
    recipe: jb.Recipe = jb.Recipe(epochs=4, draws=1, min_windows=0, learning_rate=0.01)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jb.methods, "MFFD", SmallMFFD)

    def run(code, recordings=(), **names):
        monkeypatch.setattr(jb, "load_dataset", lambda name: recordings)
        names |= {"__name__": __name__, "replace": replace}
        exec(IMPORTS + code, names)
        return names

    return run


def two_classes():
    return [jb.simulate(fault, bearing=k, duration=0.5) for fault in ("healthy", "outer") for k in range(10)]


def test_the_examples_import_only_what_is_public():
    imported = re.findall(r"from (jaxbearing\S*) import", "".join(blocks("research.md", "python")))
    assert set(imported) <= {"jaxbearing.layers", "jaxbearing.models"}


def test_a_contrastive_loss_is_compared_with_the_default_in_noise(run, tmp_path):
    rows = run(CONTRASTIVE, two_classes())["comparison"].summaries
    default, contrastive = (row.runs[0].history[-1] for row in rows.values())
    assert default.objective == pytest.approx(default.loss)
    assert contrastive.objective > contrastive.loss + 1
    assert min(row.accuracy for row in rows.values()) > 0.8
    saved = json.loads((tmp_path / "contrastive/metrics.json").read_text())["studies"]["comparison"]["rows"]
    assert list(saved["contrastive"]["stressed"]) == ["white noise at 0 dB", "pink noise at 0 dB"]
    assert "contrastive" in (tmp_path / "contrastive/report.html").read_text(encoding="utf-8")


def test_gnconv_learns_in_a_loop_that_grain_feeds(run):
    assert run(OWN_LOOP, simulated_dataset(bearings=15))["own_loop_accuracy"] > 0.8


def test_adapting_and_fine_tuning_carry_a_model_to_another_simulated_machine(run):
    def machine(bearings, **options):
        each = (jb.simulate(fault, bearing=k, **options) for fault in ("healthy", "outer") for k in bearings)
        return [replace(one, channels={"x": one.channels["vibration"]}) for one in each]

    def through_another_housing(recording):
        return replace(
            recording, channels={"x": 30 * signal.lfilter([1], [1, -0.5], recording.channels["x"])}
        )

    target = [*map(through_another_housing, machine([17], rpm=1500, sample_rate=13_000))]
    brief = TRANSFER.replace("WDCNN()", "WDCNN(recipe=jb.Recipe(epochs=5, draws=1))")
    scores = run(brief, load_machines=lambda: (machine(range(6), duration=0.4), target))["scores"]
    assert 0 == scores["pretrained"] < scores["adapted"]
    assert scores["tuned"] > 0.85


def test_the_saliency_of_an_outer_fault_is_a_true_gradient(run):
    names = run(SALIENCY, two_classes())
    model, window, saliency = names["model"], names["window"], np.asarray(names["saliency"])
    step = 1e-3 * window.std() * saliency / np.abs(saliency).max()
    above, below = np.asarray(model.logits(np.stack([window + step, window - step])))[:, names["outer"]]
    assert above - below == pytest.approx(2 * step @ saliency, rel=0.05)
