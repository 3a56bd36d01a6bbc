"""The experiments' command, on a method small enough to run it many times."""

import base64
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.methods.base import Illustration
from tests.commands import run_experiment
from tests.toy import Toy, tones

AWKWARD_NAMES = ["<b>x</b>", "$a_{$", "_[red]内圈"]


class Illustrated(Toy):
    def illustrate(self, windows, sample_rate):
        return [Illustration("Signals", "", {"raw": windows[:, 0]})]


def run(*arguments):
    run_experiment(Illustrated(), arguments)


@pytest.fixture
def manifest(tmp_path):
    rows = ["file,label,sample rate,channel"]
    for index, recording in enumerate(tones(AWKWARD_NAMES)):
        np.savez(tmp_path / f"{index}.npz", **{"[bold]x": recording.channels["x"]})
        rows.append(f"{index}.npz,{recording.label},1000,")
    (tmp_path / "manifest.csv").write_text("\n".join(rows), encoding="utf-8")
    return tmp_path / "manifest.csv"


def test_a_run_leaves_metrics_a_report_and_a_model_with_users_names_kept_as_text(manifest, tmp_path, capsys):
    run("--source", manifest, "--repeats", 2, "--seed", 5, "--out", out := tmp_path / "out")
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["dataset"], metrics["protocol"], metrics["classes"]) == ("files", "time", AWKWARD_NAMES)
    assert [single["seed"] for single in metrics["runs"]] == [5, 6]
    assert [metrics[name] for name in ("accuracy", "precision", "recall", "f1")] == [1, 1, 1, 1]
    assert jb.load_model(out / "model", method=Illustrated).classes == tuple(AWKWARD_NAMES)

    printed = capsys.readouterr()
    assert "Train and test share recordings, bearings" in printed.out
    assert "[bold]x" in printed.out
    assert "epoch" in printed.err
    assert "epoch" not in printed.out

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    pictures = [ElementTree.fromstring(base64.b64decode(b)) for b in re.findall(r'base64,([^"]*)"', page)]
    assert len(pictures) == 5
    for picture in pictures[1:]:
        assert all(name in "".join(picture.itertext()) for name in AWKWARD_NAMES)


def test_with_no_options_it_runs_on_simulated_data_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_experiment(Toy(hop=4000), [])
    (out,) = (tmp_path / "runs").iterdir()
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["simulated"], metrics["protocol"], metrics["train_and_test_share"]) == (
        True,
        "bearing",
        [],
    )
    assert "The signals are simulated" in capsys.readouterr().out
    assert "The signals are simulated" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("prepare", "options", "message"),
    [
        (lambda folder: (folder / "1.npz").unlink(), [], "1.npz"),
        (lambda folder: (folder / "1.npz").write_bytes(b"PK\x03\x04 cut short"), [], "1.npz"),
        (lambda folder: np.savez(folder / "1.npz", x=np.arange(20.0) % 3), [], "fewer than one window"),
        (None, ["--devices", 999], "devices must be from 1 to"),
        (None, ["--protocol", "bearing"], "needs each recording's bearing"),
        (None, ["--channel", "y", "z"], "reads 1 to 1"),
        (None, ["--repeats", 0], "--repeats must be"),
        (None, ["--epochs", -1], "epochs must be"),
    ],
)
def test_a_mistake_is_one_line_and_the_folder_stays_free(
    manifest, tmp_path, capsys, prepare, options, message
):
    if prepare:
        prepare(tmp_path)
    with pytest.raises(SystemExit) as stop:
        run("--source", manifest, "--out", tmp_path / "out", *options)
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out, printed.err.count("\n")) == (1, "", 1)
    assert message in printed.err
    assert not list((tmp_path / "out").glob("*"))


def test_a_folder_with_other_work_is_left_alone(manifest, tmp_path, capsys):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit):
        run("--source", manifest, "--out", tmp_path)
    assert "never overwritten" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["mffd", "mtsf_fm"])
def test_help_lists_the_options_without_importing_jax(name):
    command = [sys.executable, "-X", "importtime", "-m", f"experiments.{name}", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--protocol" in done.stdout
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)


def test_a_transform_loads_no_heavy_library_and_changes_no_setting():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxbearing as jb
jb.ssa([1, 2, 4, 3], window=2, rank=1)
assert before.items() <= jax.config.values.items()
print(sorted({"flax", "orbax", "tensorflow_datasets", "matplotlib", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
