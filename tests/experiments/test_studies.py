"""The studies' command on a toy method, and the two papers' lists of studies."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import jaxbearing as jb
from experiments import mffd, mtsf_fm
from jaxbearing import Study
from jaxbearing.runs import holdout, setup
from tests.builders.conftest import data_dir  # noqa: F401
from tests.commands import run_experiment
from tests.toy import Toy, tones


def studies_of(toy):
    rows = {"toy": toy, "<i>brief</i>": replace(toy, recipe=jb.Recipe(epochs=1))}
    paper = {"toy": {"cwru": 12.5}}
    return {
        "branches": Study("Branches", rows, paper, shows="classes", paper=jb.PaperSetup(epochs=4, seeds=10)),
        "noise": Study("Noise", rows, shows="noise"),
        "sensors": Study("Sensors", rows, shows="sensors"),
        "conditions": Study("Loads", {"toy": toy}, paper, protocol="condition"),
    }


def run(options, *more):
    run_experiment(Toy(), [*options.split(), *more], studies_of)


@pytest.fixture
def rig(monkeypatch):
    """Tones at the loads 1 to 3 hp, whichever dataset is asked for."""
    recordings = [
        replace(r, condition=f"{load} hp", source=f"{r.source} {load}", simulated=False)
        for load in (1, 2, 3)
        for r in tones(length=2000, seed=load)
    ]
    monkeypatch.setattr(setup, "load_dataset", lambda *_, **__: recordings)
    return recordings


def test_studies_share_a_folder_and_their_runs(rig, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("--dataset cwru --study branches")
    (out,) = (tmp_path / "runs").iterdir()
    printed = capsys.readouterr().out
    assert "12.5" in printed
    for text in (printed, (out / "branches.tex").read_text()):
        assert "The recording protocol, 1 seed, 1 to 4 epochs." in text
        assert "not the paper's set-up, which has random windows, 10 seeds." in text

    with monkeypatch.context() as patch:
        patch.setattr(holdout, "train_and_score", None)
        run("--dataset cwru --study noise")
    run("--dataset cwru --study conditions")
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["dataset"], metrics["protocol"], metrics["accuracy"]) == ("cwru", "recording", 1)
    assert list(metrics["studies"]) == ["branches", "noise", "conditions"]
    across = metrics["studies"]["conditions"]["rows"]["toy"]
    assert (len(across["runs"]), "published" in across) == (3, False)
    assert {path.name for path in out.glob("noise.*")} == {"noise.csv", "noise.tex"}
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<i>" not in page
    assert {"Radar", "Convergence", "t-SNE: toy", "Accuracy in noise"} <= set(
        re.findall("<h2>(.*?)</h2>", page)
    )

    with pytest.raises(SystemExit):
        run("--dataset cwru --study noise --epochs 1 --out", str(out))
    assert "never overwritten" in capsys.readouterr().err


def test_another_dataset_gets_no_published_figure_and_all_skips_what_cannot_run(
    rig, tmp_path, caplog, capsys
):
    del rig[3:]
    run(f"--dataset sq --study all --out {tmp_path}/out")
    assert not re.search("paper's (accuracy|figures)", capsys.readouterr().out)
    assert "the study conditions is left out" in caplog.text
    assert "the study sensors is left out: failing one sensor needs two channels" in caplog.text
    with pytest.raises(SystemExit):
        run("--study nothing")
    assert "all or one of branches, noise, sensors, conditions" in capsys.readouterr().err


def test_one_method_under_the_condition_protocol(rig, tmp_path, capsys):
    run(f"--dataset cwru --protocol condition --out {tmp_path}/out")
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert [single["trained_on"] for single in metrics["runs"]] == ["1 hp", "2 hp", "3 hp"]
    assert metrics["accuracy"] == np.mean([single["accuracy"] for single in metrics["runs"]])
    assert "tested on 3 hp" in capsys.readouterr().out


def test_cwru_without_its_normal_files_gives_nine_classes_at_three_loads(recordings_folder):
    recordings = jb.Setup(
        dataset="cwru", source=recordings_folder / "cwru", protocol="condition"
    ).load_recordings()
    assert len({(r.label, r.condition) for r in recordings}) == len(recordings) == 27
    assert {r.condition for r in recordings} == {"1 hp", "2 hp", "3 hp"}


@pytest.mark.parametrize("paper", [mffd, mtsf_fm])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_help_lists_every_study_and_each_published_figure_has_a_row(paper, preset):
    studies = paper.studies_of(paper.method_for(preset))
    assert f"Studies: {', '.join(studies)}, or all." in paper.__doc__
    assert set(paper.PAPER) <= {row for study in studies.values() for row in study.methods}
    for study in studies.values():
        assert len(set(study.methods.values())) == len(study.methods)
