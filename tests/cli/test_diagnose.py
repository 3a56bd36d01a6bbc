import errno
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxbearing import simulate
from jaxbearing.cli.main import main
from jaxbearing.report.findings import REPORT_MARK

OPTIONS = ["--sample-rate", "12000", "--rpm", "1800", "--bearing", "6205"]
TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_faulty_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = simulate("outer", duration=1).channels["vibration"]
    np.savetxt("a.csv", np.c_[x, 0 * x], delimiter=",", header="<b>DE\x1b,spare", comments="")


def failure(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["diagnose", *arguments])
    out, err = capsys.readouterr()
    assert ended.value.code
    assert len(err.splitlines()) == 1
    return out, err


def test_json_has_one_line_per_channel(capsys):
    main(["diagnose", "a.csv", *OPTIONS[:4], "--geometry", "9", "7.94", "39.04", "0", "--json"])
    faulty, spare = map(json.loads, capsys.readouterr().out.splitlines())
    assert (faulty["file"], faulty["verdict"], faulty["geometry"]["balls"]) == ("a.csv", "outer", 9)
    assert faulty["evidence"]["outer"]["lines"][1]["hz"] == pytest.approx(2 * 107.5, rel=0.02)
    assert (spare["channel"], spare["verdict"], spare["evidence"]) == ("spare", "inconclusive", {})


def test_a_run_up_with_a_tachometer_and_a_maker_s_orders(capsys):
    channels = simulate("outer", rpm=(900, 2400), duration=2).channels
    np.savez("b.npz", Load=channels["vibration"], key=channels["tacho"])
    options = ["b.npz", *OPTIONS[:2], "--orders", "5.415", "3.585", "2.357", "0.398", "--tach", "key"]
    main(["diagnose", *options, "--channel", "Load", "--json"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["faults"], facts["geometry"], facts["orders"]["ball"]) == (["outer"], None, 4.714)
    assert facts["rpm_range"] == pytest.approx([900, 2400], rel=0.1)
    main(["diagnose", *options, "--channel", "Load"])
    assert "rpm by the tachometer. It varies from" in capsys.readouterr().out


def test_a_bad_file_does_not_stop_the_others_or_their_report_and_names_stay_text(capsys):
    out, err = failure(capsys, "missing.csv", "a.csv", *OPTIONS, "--report", "new/report.html")
    assert "missing.csv" in err
    assert "channel <b>DE\\x1b: outer" in out
    assert "0.3126 in" in out
    page = Path("new/report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 1
    assert "&lt;b&gt;DE" in page
    assert "<b>" not in page
    main(["diagnose", "a.csv", *OPTIONS, "--channel", "spare", "--report", "new/report.html"])
    assert "<img" not in Path("new/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("report", ["a.csv", "index.html", "."])
def test_the_report_replaces_nothing_else(capsys, report):
    Path("index.html").write_text("<!doctype html>mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "name a new file" in failure(capsys, "a.csv", *OPTIONS, "--report", report)[1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (OPTIONS[2:], "--sample-rate"),
        (OPTIONS[:2] + OPTIONS[4:], "--rpm"),
        (OPTIONS[:4], "--bearing"),
        ([*OPTIONS[:4], "--bearing", "9999"], "not in the catalogue"),
        ([*OPTIONS[:4], "--geometry", "9", "39", "7.9", "0"], "ball diameter < pitch diameter"),
        ([*OPTIONS, "--geometry", "9", "7.9", "39", "0"], "not both"),
        ([*OPTIONS, "--orders", "5.4", "3.6", "4.7", "0.4"], "only one of"),
        ([*OPTIONS[:4], "--orders", "162", "107", "141", "12"], "not in Hz"),
        ([*OPTIONS, "--pulses", "4"], "--tach"),
        ([*OPTIONS, "--tach", "spare"], "regular turns"),
        ([*OPTIONS[:2], *OPTIONS[4:], "--rpm", "nan"], "--rpm must be a positive number"),
    ],
)
def test_a_mistake_is_one_line_with_the_remedy(capsys, options, message):
    assert message in failure(capsys, "a.csv", *options)[1]


def test_the_command_imports_nothing_slow():
    code = (
        f"import sys; from jaxbearing.cli.main import main; main({['diagnose', 'a.csv', *OPTIONS]}); "
        "assert not {'jax', 'matplotlib', 'scipy.signal'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_the_tutorial_runs_and_prints_what_it_shows(capsys):
    blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL)
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "sh":
            main(shlex.split(text)[1:])
        else:
            assert text.strip() == capsys.readouterr().out.strip()
    assert [language for language, _ in blocks].count("text") == 2
    assert "pump.csv, channel housing: inner" in Path("pump.html").read_text(encoding="utf-8")


def test_a_full_disk_leaves_the_earlier_report(capsys, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = Path("report.html")
    earlier.write_text(f"{REPORT_MARK} of last week")
    monkeypatch.setattr(os, "fsync", fail)
    _, err = failure(capsys, "a.csv", *OPTIONS, "--channel", "spare", "--report", "report.html")
    assert "report.html cannot be written (No space left on device)" in err
    assert earlier.read_text().endswith("of last week")
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "report.html"]
