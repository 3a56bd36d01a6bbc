"""`--set`, `--sweep`, and the logs of the epochs."""

import csv
import json
import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

import jaxbearing as jb
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.base import settings_of
from jaxbearing.methods.changes import swept
from tests.commands import run_experiment
from tests.released.jobs import SOURCE
from tests.toy import Toy


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["ssa_rank=8", "learning_rate=1e-3"], MFFD(ssa_rank=8, recipe=jb.Recipe(learning_rate=0.001))),
        (["ssa-rank=None", "Normalise=FALSE"], MFFD(ssa_rank=None, normalise=False)),
        (["ssa_rank=0.9", "branches=series"], MFFD(ssa_rank=0.9, branches=("series",))),
        (
            ["image_widths=8,16", "recipe.noise_db=[-2, 5]"],
            MFFD(image_widths=(8, 16), recipe=jb.Recipe(noise_db=(-2, 5))),
        ),
        (["class_weights={inner-007: 2}"], MFFD(recipe=jb.Recipe(class_weights={"inner-007": 2}))),
    ],
)
def test_a_setting_is_read_as_people_type_it(typed, expected):
    assert jb.with_settings(MFFD(), typed) == expected


@pytest.mark.parametrize("name", jb.methods.__all__)
def test_every_setting_can_be_given_as_the_report_shows_it(name):
    method = getattr(jb.methods, name)()
    settings = settings_of(method)
    settings |= settings.pop("recipe")
    settings.pop("needs_physics", None)
    assert (
        jb.with_settings(method, [f"{key}={json.dumps(value)}" for key, value in settings.items()]) == method
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("ssa_rnak=8", "did you mean ssa_rank.*image_widths.*learning_rate"),
        ("ssa_rank", "NAME=VALUE"),
        ("ssa_rank=99", "ssa_rank must be"),
        ("order=__import__('os')", "order must be of type int"),
    ],
)
def test_a_wrong_setting_is_named(typed, message):
    with pytest.raises(jb.ArgumentError, match=message):
        jb.with_settings(MFFD(), [typed])


def test_a_sweep_gives_every_combination():
    rows = swept(MTSFFM(), ["branches=images,(images,statistics)", "image_db=none,60"])
    assert [(each.branches, each.image_db) for each in rows.values()] == [
        (branches, db) for branches in (("images",), ("images", "statistics")) for db in (None, 60)
    ]


def test_a_sweep_leaves_its_tables_figures_and_each_epoch_s_numbers(tmp_path, capsys):
    options = ["--set", "epochs=2", "--sweep", "learning_rate=1e-9,0.1", "--repeats", 2, "--tensorboard"]
    run_experiment(Toy(), [*SOURCE, *options, "--out", tmp_path])
    assert "validation accuracy %" in capsys.readouterr().out
    rows = json.loads((tmp_path / "metrics.json").read_text())["studies"]["sweep-learning_rate"]["rows"]
    still, learned = rows.values()
    assert list(rows) == ["learning_rate=1e-09", "learning_rate=0.1"]
    assert still["accuracy"] < learned["accuracy"]

    scores, noise = ((tmp_path / f"sweep-learning_rate{end}.tex").read_text() for end in ("", "-noise"))
    assert [table.count(r"\toprule") for table in (scores, noise)] == [1, 1]
    assert scores.count(r"$\pm$") == 2 * 5
    assert (tmp_path / "figures/sweep-learning-rate-accuracy.pdf").exists()

    history = list(csv.DictReader((tmp_path / "history.csv").read_text().splitlines()))
    assert [row["epoch"] for row in history] == ["1", "2"] * 4
    assert history[-1]["run"] == "learning_rate=0.1, seed 1"
    loss = learned["runs"][1]["history"][1]["loss"]
    assert float(history[-1]["loss"]) == loss
    logged = [each for file in (tmp_path / "tensorboard").glob("*0-1-seed-1/*") for each in scalars_in(file)]
    assert ("loss", 2, pytest.approx(loss)) in logged


def scalars_in(file):
    data = file.read_bytes()
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        yield from ((value.tag, event.step, value.simple_value) for value in event.summary.value)


def test_a_csv_log_has_each_epoch_once_after_a_resume_and_overwrites_no_other_file(tmp_path):
    path = tmp_path / "log.csv"
    for numbers, loss in (((1, 2, 3), 0.5), ((3, 4), 0.25)):
        log = jb.CSVLog(path)
        for number in numbers:
            log(jb.Epoch(loss, 1.0, epoch=number), "=run")
            assert path.read_text().splitlines()[-1].startswith(f"'=run,{number},{loss},")
    assert [row["loss"] for row in csv.DictReader(path.read_text().splitlines())] == ["0.5"] * 2 + [
        "0.25"
    ] * 2
    path.write_text("my,data\n")
    with pytest.raises(jb.ArgumentError, match="never overwritten"):
        jb.CSVLog(path)
