"""The command, killed and started again, alone and as two processes on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.runs import experiment
from tests.commands import run_experiment
from tests.toy import Toy, tones
from tests.training.test_loop import weights_of

METHOD = Toy(hop=12, recipe=jb.Recipe(epochs=3, learning_rate=0.02, draws=2))
# It saves at every chance, and `kill -9`s itself where it would give a checkpoint its name, or at a step.
PROGRAM = f"""
import os, sys
from pathlib import Path
import jaxbearing as jb
from jaxbearing.runs import experiment
from tests.commands import run_experiment
from jaxbearing.methods.recipe import Recipe
from jaxbearing.training import checkpoints
from tests.toy import Toy

checkpoints.INTERVAL, checkpoints.TIME_SHARE = 0, float("inf")
experiment.run_page.render = experiment.gather_evidence = lambda *_: experiment.run_page.Page("", dict())
fatal, offer = sys.argv.pop(1), checkpoints.Checkpoints.offer
die = lambda now: now and os.kill(os.getpid(), 9)
is_second = lambda path: any(path.parent.parent.glob("*.json"))  # a repeat has finished before it
sys.addaudithook(
    lambda event, p: die(event == "os.rename" and Path(p[1]).name == fatal and is_second(Path(p[1])))
)
checkpoints.Checkpoints.offer = lambda *a, **k: die(str(a[1].steps) == fatal) or offer(*a, **k)
run_experiment({METHOD!r}, sys.argv[1:])
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for recording in tones():
        (folder / recording.label).mkdir()
        np.save(folder / recording.label / "x.npy", recording.channels["x"])
    return ["--source", str(folder), "--sample-rate", "1000", "--repeats", "2"]


def run(*arguments):
    with pytest.MonkeyPatch.context() as patch:  # the report is slow to draw, and is tested elsewhere
        patch.setattr(experiment, "gather_evidence", lambda result: None)
        patch.setattr(experiment.run_page, "render", lambda *_: experiment.run_page.Page("", {}))
        run_experiment(METHOD, arguments)


def start(fatal, *arguments, **variables):
    command = [sys.executable, "-c", PROGRAM, fatal, *map(str, arguments)]
    environment = os.environ | {"JAX_NUMPY_RANK_PROMOTION": "raise"} | variables
    root = Path(__file__).parents[2]
    return subprocess.Popen(command, cwd=root, env=environment, text=True, stdout=-1, stderr=-1)


def finish(*processes):
    try:
        return [(*process.communicate(timeout=300), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def outcome(out):
    runs = json.loads((out / "metrics.json").read_text())["runs"]
    losses = [epoch[name] for run in runs for epoch in run["history"] for name in ("loss", "validation_loss")]
    expected = {"history.csv", "metrics.json", "model", "report.html", "run.json"}
    assert {path.name for path in out.glob("[!.]*")} == expected
    return np.concatenate([weights_of(jb.load_model(out / "model", method=Toy)), losses])


@pytest.fixture(scope="module")
def expected(source, tmp_path_factory):
    run(*source, "--out", out := tmp_path_factory.mktemp("whole"))
    return outcome(out)


def test_a_run_killed_while_saving_its_second_repeat_ends_as_an_uninterrupted_one(
    source, expected, tmp_path, capsys
):
    ((_, errors, status),) = finish(start("step-34", *source, "--out", tmp_path))
    assert status == -signal.SIGKILL, errors
    assert sorted(len(list(each.glob("step-*"))) for each in tmp_path.glob("checkpoints/*/")) == [1, 2]
    with pytest.raises(SystemExit):
        run(*source, "--out", tmp_path, "--precision", "bfloat16")
    assert "precision float32 (now bfloat16)" in capsys.readouterr().err
    run(*source, "--out", tmp_path)
    assert "resuming at step 18 of 54" in capsys.readouterr().err
    assert np.array_equal(outcome(tmp_path), expected)


@pytest.mark.parametrize(
    "fatal", ["checkpoints/*.json", "model.json", "model", "metrics.json", "report.html"]
)
def test_a_run_stopped_among_its_outputs_finds_its_folder_again(
    source, expected, tmp_path, monkeypatch, fatal
):
    def stopping(move):
        def moved(path, target):
            if Path(target).match(fatal):
                raise KeyboardInterrupt
            return move(path, target)

        return moved

    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", stopping(Path.rename))
        patch.setattr(Path, "replace", stopping(Path.replace))
        run(*source)
    run(*source)
    (out,) = (tmp_path / "runs").iterdir()
    assert np.array_equal(outcome(out), expected)


def test_a_finished_run_is_never_overwritten(source, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(*source)
    (out,) = (tmp_path / "runs").iterdir()
    before = {path: path.stat().st_mtime_ns for path in out.rglob("[!.]*")}
    run(*source, "--out", out)
    assert "already finished" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        run(*source, "--out", out, "--seed", 1)
    run(*source)
    assert len(list((tmp_path / "runs").iterdir())) == 2
    assert {path: path.stat().st_mtime_ns for path in out.rglob("[!.]*")} == before


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def test_two_processes_end_together_resume_under_slurm_and_learn_what_one_does(source, expected, tmp_path):
    # The second has a folder of its own, as on a machine with no shared disk.
    folders = [(*source, "--out", tmp_path / name) for name in ("first", "second")]
    pair = ["--coordinator", loopback(), "--processes", 2, "--process-id"]
    survivor, killed = finish(
        start("never", *folders[0], *pair, 0, JAX_PLATFORMS="cpu"),
        start("34", *folders[1], *pair, 1, JAX_PLATFORMS="cpu"),
    )
    assert (survivor[2], killed[2]) == (1, -signal.SIGKILL), survivor[1]
    assert survivor[1].endswith(
        "error: another process of this run has ended: start them all again to go on\n"
    )

    address = loopback()
    slurm = {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_NTASKS": "2",
        "SLURM_STEP_NUM_TASKS": "2",
    }
    slurm |= {
        "JAX_COORDINATOR_PORT": address.split(":")[1],
        "JAX_COORDINATOR_BIND_ADDRESS": address,
        "JAX_PLATFORMS": "cpu",
    }
    first, second = finish(
        *(start("never", *folders[i], **slurm, SLURM_PROCID=str(i), SLURM_LOCALID=str(i)) for i in (0, 1))
    )
    assert (first[2], second[2]) == (0, 0), first[1] + second[1]
    assert "resuming at step 34" in second[1]
    assert not (tmp_path / "second").exists()
    np.testing.assert_allclose(outcome(tmp_path / "first"), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--processes", 2], "give all three"),
        (["--coordinator", "127.0.0.1", "--processes", 2, "--process-id", 0], "HOST:PORT"),
        (["--coordinator", "127.0.0.1:1", "--processes", 2, "--process-id", 2], "from 0 to below 2"),
        (["--processes", 2, "--study", "all"], "runs on one machine"),
    ],
)
def test_a_mistake_in_the_cluster_s_options_is_one_line(capsys, options, message):
    with pytest.raises(SystemExit):
        run(*options)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
