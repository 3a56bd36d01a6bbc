import json
import re
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import jaxbearing as jb
from experiments.unseen_bearings import plain
from jaxbearing.data.simulator import simulated_dataset
from jaxbearing.evaluation import unseen_splits
from jaxbearing.runs import unseen
from jaxbearing.training import checkpoints
from tests.commands import run_unseen
from tests.toy import Toy


def run(*arguments):
    run_unseen(plain, lambda: [Toy()], arguments)


def test_a_stopped_run_goes_on_and_leaves_every_method_s_scores_a_report_and_a_model(
    tmp_path, capsys, monkeypatch
):
    short = simulated_dataset(bearings=4, speeds=(1800.0,), duration=2.0)
    monkeypatch.setattr(unseen_splits, "simulated_dataset", lambda **_: short)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    arguments = ("--repeats", 2, "--deep", 1, "--epochs", 40, "--seed", 4, "--out", out := tmp_path / "out")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(unseen, "_pieces", Mock(side_effect=KeyboardInterrupt))  # as the toy is scored
        run(*arguments)
    assert "forest, split 2 of 2: features" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        edited = type(
            "Toy", (Toy,), {"features": lambda method, x, context: Toy.features(method, x**2, context)}
        )
        run_unseen(plain, lambda: [edited()], arguments)
    assert "holds a run with other code" in capsys.readouterr().err
    run(*arguments)
    printed = capsys.readouterr()
    assert "custom method, split 1 of 1: resuming at step" in printed.err
    assert not re.search("forest.*: features", printed.err)  # it had finished
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["dataset"], metrics["protocol"], metrics["simulated"]) == ("simulated", "bearing", True)
    assert metrics["macro_auroc"] == pytest.approx(np.mean([r["macro_auroc"] for r in metrics["runs"]]))
    assert metrics["macro_auroc"] == pytest.approx(np.mean(list(metrics["auroc"].values())))
    assert metrics["macro_auroc"] > 0.95
    forest, toy = metrics["baselines"].values()
    assert forest["macro_auroc"] > 0.8
    drawn = [[(r["seed"], r["test_bearings"]) for r in each["runs"]] for each in (metrics, forest, toy)]
    assert drawn[0] == drawn[1]
    assert drawn[2] == drawn[0][:1]
    assert metrics["on_common_splits"]["forest"]["macro_auroc"] == forest["runs"][0]["macro_auroc"]

    assert "same 20 bearings" in printed.out
    assert len(re.findall('src="data:', (out / "report.html").read_text(encoding="utf-8"))) == 2
    assert jb.load_model(out / "model").predict(jb.simulate("outer", bearing=9)).label == "outer"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--source", "."], "--dataset must be one of cwru"), (["--deep", 101], "--deep must be from 0 to 100")],
)
def test_a_mistake_is_one_line_and_leaves_nothing(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(*arguments, "--out", tmp_path / "out")
    assert re.fullmatch(f"error: {message}.*\n", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


def test_help_imports_no_jax():
    command = [sys.executable, "-X", "importtime", "-m", "experiments.unseen_bearings", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--deep" in shown.stdout
    assert not re.search(r"\| +jax$", shown.stderr, re.MULTILINE)
