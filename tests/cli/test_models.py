import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import jaxbearing as jb
from jaxbearing.cli.main import main
from jaxbearing.cli.train import method_named
from tests.toy import Toy, tones

CLASSES = ("=1+1", "[red]内圈")
FORMAT_1 = Path(__file__).parents[1] / "inference/format-1"


class Pair(Toy):
    channel_count = 2


def signals(index, seed, rate=1000.0):
    return np.c_[
        tuple(
            tones(length=round(3 * rate), sample_rate=rate, seed=seed + k)[index].channels["x"]
            for k in (0, 50)
        )
    ]


def write(path, columns, header="DE,FE"):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, columns, "%.5f", ",", header=header, comments="")
    return str(path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of a run of a small method, which passes for a built-in one."""
    folder = tmp_path_factory.mktemp("train")
    for index, label in enumerate(CLASSES):
        for run in range(3):
            write(folder / "data" / label / f"{run}.csv", signals(index, run) * 10**index)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pair, "__module__", "jaxbearing.methods")
        patch.setattr(jb.methods, "Pair", Pair, raising=False)
        patch.setattr(jb.methods, "__all__", [*jb.methods.__all__, "Pair"])
        main(f"train {folder}/data --out {folder}/run --method pair --sample-rate 1000".split())
        yield folder / "run"


def predict(capsys, *arguments):
    status = 0
    try:
        main(["predict", *map(str, arguments)])
    except SystemExit as stop:
        status = stop.code
    output = capsys.readouterr()
    lines = output.out.splitlines()
    return status, [*map(json.loads, lines)] if "--json" in arguments else lines, output.err.splitlines()


def test_train_holds_out_recordings_and_says_what_gives_the_class_away(trained):
    metrics = (trained / "metrics.json").read_text()
    assert (json.loads(metrics)["protocol"], json.loads(metrics)["accuracy"]) == ("recording", 1)
    for text in (metrics, (trained / "report.html").read_text()):
        assert "Loudness alone separates every class" in text


def test_predict_goes_on_after_a_bad_file(trained, tmp_path, capsys):
    files = [
        write(tmp_path / "swapped.csv", np.c_[np.zeros(3000), signals(0, 9)], "FE2,FE,DE"),
        write(tmp_path / "other.csv", signals(0, 9), "DE,BA"),
        write(tmp_path / "silent.csv", np.zeros((99, 2)) + 0.5),
        write(tmp_path / "short.csv", signals(0, 9)[:20]),
    ]
    status, (good, silent), errors = predict(capsys, trained, *files, "--sample-rate", 1000, "--json")
    assert (status, good["file"], good["label"], good["unfamiliar"]) == (1, files[0], CLASSES[0], None)
    assert [period["label"] for period in good["timeline"]] == [CLASSES[0]]
    assert (silent["label"], silent["probabilities"]) == ("unfamiliar", dict.fromkeys(CLASSES, 0.5))
    assert len(errors) == 2
    assert "other.csv lacks the channels ['FE']" in errors[0] and "fewer than one window" in errors[1]


def test_channel_names_the_stand_ins_and_another_rate_is_resampled(trained, tmp_path, capsys):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.r_[signals(0, 9, 2560), 10 * signals(1, 9, 2560)], 2560, "FLOAT")
    assert "lacks the channels" in predict(capsys, trained / "model", path)[2][0]
    assert "name one channel for each" in predict(capsys, trained, path, "--channel", 2)[2][0]
    status, lines, _ = predict(capsys, trained, path, "--channel", 2, "--channel", 1)
    assert (status, len(lines)) == (0, 3)
    assert all(f" s  {label} (" in line for label, line in zip(CLASSES, lines[1:], strict=True))


def test_export_prints_what_the_file_reads(trained, tmp_path, capsys):
    main(["export", str(trained), str(tmp_path / "a.jax")])
    assert json.loads(capsys.readouterr().out)["arguments"] == {"windows": ["batch", 2, 32]}
    assert (tmp_path / "a.jax").stat().st_size


def test_a_format_1_model_says_that_it_cannot_flag(tmp_path, capsys):
    path = shutil.copy(FORMAT_1 / "simulated.npz", tmp_path)
    _, (line,), notes = predict(capsys, FORMAT_1 / "mtsf_fm", path, "--sample-rate", 12_000, "--json")
    assert line["unfamiliar_share"] is None
    assert "cannot flag an unfamiliar signal" in notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method svm", "must be one that makes a model"),
        ("--method nothing", "mffd, mtsffm"),
        ("--method envelope --rpm 1800", "needs --bearing or --geometry"),
    ],
)
def test_train_refuses_before_it_writes(trained, tmp_path, capsys, options, message):
    with pytest.raises(SystemExit):
        main(f"train {trained.parent}/data --out {tmp_path}/run --sample-rate 1000 {options}".split())
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mtsf_fm", "mtsf-fm", "MTSF-FM"])
def test_a_method_s_name_may_be_spelled_freely(name):
    assert method_named(name) == jb.methods.MTSFFM()


def test_the_options_need_no_jax():
    script = "import sys, jaxbearing.cli.main; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
