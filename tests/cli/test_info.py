import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from jaxbearing.cli.errors import user_errors
from jaxbearing.cli.main import main
from jaxbearing.data.collection import read_collection


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_text("time,[red]a\x1b,b\n0,3,1\n0.001,-3,7\n")
    return str(tmp_path / "a.csv")


def test_json(path, capsys):
    main(["info", path, "--json", "--channel", "b"])
    summary = json.loads(capsys.readouterr().out)
    assert summary["sample_rate"] == 1000
    assert summary["channels"] == {"b": pytest.approx({"samples": 2, "rms": 5, "mean": 4, "std": 3})}


def test_names_stay_text(path, capsys):
    main(["info", path])
    output = capsys.readouterr().out
    assert "1000 Hz" in output and r"[red]a\x1b" in output and "\x1b" not in output


def test_one_bad_file_does_not_stop_the_others(path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["info", "absent\n.csv", path, "--json"])
    output = capsys.readouterr()
    assert output.err == "error: absent\\n.csv: No such file or directory\n"
    assert json.loads(output.out)["file"] == path


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sample-rate", "fast"], "--sample-rate"),
        (["--sample-rate", "0"], "positive"),
        (["--sample-rate", "2000"], "1000 Hz by its column 'time'"),
        (["--channel", "c"], "no channel 'c'"),
        (["--jsno"], "--jsno"),
        (["--rows", "5"], "FIRST:LAST"),
    ],
)
def test_a_mistake_is_one_line(path, capsys, options, cause):
    with pytest.raises(SystemExit, match=r"1|2"):
        main(["info", path, *options])
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted\n"),
        (OSError(28, "Disk full", "out"), 1, "error: out: Disk full\n"),
    ],
)
def test_exit_statuses(capsys, error, status, message):
    with pytest.raises(SystemExit) as stop, user_errors():
        raise error
    assert (stop.value.code, capsys.readouterr().err) == (status, message)


def test_a_drafted_manifest_keeps_its_lines(path, tmp_path, capsys):
    with pytest.raises(SystemExit), user_errors():
        read_collection(tmp_path)
    assert capsys.readouterr().err.splitlines()[1:] == ["file,label", "a.csv,a"]


def run(*arguments, **options):
    script = "import sys; sys.modules['jax'] = None; from jaxbearing.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, **options)


def test_help_and_info_need_no_jax(path):
    assert b"info" in run("--help", stdout=subprocess.PIPE, check=True).stdout
    assert b"1000 Hz" in run("info", path, stdout=subprocess.PIPE, check=True).stdout


def test_a_wrong_option_is_one_line_on_an_ascii_terminal():
    result = run("info", "--jsno", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.stderr == b"error: unrecognized arguments: --jsno; see --help\n"


def test_a_closed_pipe_is_quiet(path):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("info", path, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_rows_pick_a_stretch(tmp_path, capsys):
    np.save(tmp_path / "a.npy", [np.nan, 1, 7, np.nan])
    main(["info", str(tmp_path / "a.npy"), "--rows", "2:3", "--json"])
    assert json.loads(capsys.readouterr().out)["channels"]["1"] == pytest.approx(
        {"samples": 2, "rms": 5, "mean": 4, "std": 3}
    )


@pytest.mark.parametrize("scale", [1.0, 1e300])
def test_a_long_file_is_measured_in_blocks(tmp_path, capsys, scale):
    samples = np.random.default_rng(0).normal(1e3, 1, 10**6) + np.linspace(0, 9, 10**6) ** 2 % 5
    np.save(tmp_path / "a.npy", scale * samples)
    tracemalloc.start()
    main(["info", str(tmp_path / "a.npy"), "--json"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    level = json.loads(capsys.readouterr().out)["channels"]["1"]
    assert (level["mean"], level["std"]) == pytest.approx((scale * samples.mean(), scale * samples.std()))
    assert peak < samples.nbytes
