import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from scipy.io import loadmat

from jaxbearing.data.datasets import load_dataset
from jaxbearing.errors import DataError
from tests.builders.layouts import mat, write_ottawa
from tfds_builders import source as source_module
from tfds_builders.ottawa.builder import Ottawa

HEALTHY = "1_Healthy/H_1_0.mat"


@pytest.fixture
def source(tmp_path):
    return write_ottawa(tmp_path / "source", duration=0.01)


def healthy_sound(source=None):
    return load_dataset("ottawa", source=source)[0].channels["sound"]


def overwrite(path, value):
    path.write_bytes(mat({path.stem: np.full((420, 5), float(value))}))


def run(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


def test_a_changed_source_is_never_stale_and_spoils_no_earlier_load(source, monkeypatch):
    monkeypatch.setattr(source_module, "SETTLED_SECONDS", -1)
    overwrite(source / HEALTHY, 1)
    earlier, before = load_dataset("ottawa", source=source), (source / HEALTHY).stat()
    overwrite(source / HEALTHY, 2)
    os.utime(source / HEALTHY, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert set(healthy_sound(source)) == {2}
    assert set(earlier[0].channels["sound"]) == {1}
    (source / HEALTHY).unlink()
    with pytest.raises(DataError, match=r"lacks ottawa's 1_Healthy/H_1_0\.mat for healthy"):
        healthy_sound(source)


def test_loading_again_reads_no_source_file(source, monkeypatch):
    monkeypatch.setattr(source_module, "SETTLED_SECONDS", -1)
    first = healthy_sound(source)
    monkeypatch.setattr(source_module, "checksum", None)
    monkeypatch.setattr(Ottawa, "_read", None)
    np.testing.assert_array_equal(healthy_sound(source), first)


def test_originals_stand_for_the_download_and_a_copy_does_not(source, publish, caplog):
    publish(Ottawa, source)
    original = healthy_sound(source)
    assert "checksum" not in caplog.text
    overwrite(source / HEALTHY, 1)
    assert set(healthy_sound(source)) == {1}
    assert "the checksum of 'H_1_0.mat' is not the original's" in caplog.text
    np.testing.assert_array_equal(healthy_sound(), original)


def test_an_original_under_the_name_of_another_is_not_mislabelled(source, publish):
    publish(Ottawa, source)
    shutil.copy(source / "4_Ball_Faults/B_11_2.mat", source / HEALTHY)
    with pytest.raises(DataError, match=r"lacks ottawa's 1_Healthy/H_1_0\.mat"):
        healthy_sound(source)


def test_equal_copies_are_one_file_and_unequal_ones_are_refused(source):
    shutil.copy(source / HEALTHY, source)
    assert len(load_dataset("ottawa", source=source)) == 5
    overwrite(source / "H_1_0.mat", 1)
    with pytest.raises(DataError, match=r"differ, yet both pass for H_1_0\.mat"):
        healthy_sound(source)


def test_links_and_litter_are_no_obstacle_and_the_source_is_untouched(source, tmp_path):
    (source / "1_Healthy").rename(tmp_path / "elsewhere")
    (source / "linked").symlink_to(tmp_path / "elsewhere")
    (source / "circle").symlink_to(source)
    (source / "broken.mat").symlink_to(tmp_path / "nothing")
    (source / "._H_1_0.mat").write_bytes(b"resource fork")
    before = {path: path.lstat().st_ctime_ns for path in [source, *source.rglob("*")]}
    assert len(load_dataset("ottawa", source=source)) == 5
    assert {path: path.lstat().st_ctime_ns for path in [source, *source.rglob("*")]} == before


def test_a_missing_repeat_is_named_at_every_load(tmp_path, caplog):
    source = write_ottawa(tmp_path / "source", None, duration=0.002)
    (source / "2_Inner_Race_Faults/I_3_1.mat").unlink()
    for _ in range(2):
        assert len(load_dataset("ottawa", source=source, config="all")) == 59
    assert caplog.text.count("without I_3_1.mat") == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is damaged"),
        (b"<html>" * 99, "is damaged"),
        (mat({"H_1_0": np.ones((99, 5))})[:-99], "is damaged"),
        (mat({"H_1_0": np.ones((99, 2))}), "is not laid out as"),
        (mat({"H_1_0": np.full((99, 5), np.nan)}), "has .* not finite"),
        (mat({"H_1_0": np.full((99, 5), 1j)}), "has .* not real"),
        (mat({"H_1_0": np.full((99, 5), "text", object)}), "has .* not real"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_and_leaves_nothing_behind(source, data_dir, data, cause):
    (source / HEALTHY).write_bytes(data)
    with pytest.raises(DataError, match=rf"H_1_0\.mat {cause}[^\n]*$"):
        healthy_sound(source)
    assert not list(data_dir.rglob("*1.0.0*"))


def test_a_killed_run_is_quiet_and_leaves_nothing_to_trip_on(source, data_dir):
    script = """
import os, signal, sys
from jaxbearing.data.datasets import load_dataset
from tfds_builders.ottawa.builder import Ottawa
read = Ottawa._read
def read_until_killed(self, entry, path):
    return os.kill(os.getpid(), signal.SIGKILL) if entry.label == "ball" else read(self, entry, path)
Ottawa._read = read_until_killed
load_dataset("ottawa", source=sys.argv[1])
"""
    killed = run(script, source)
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "")
    assert [line[:8] for line in killed.stderr.splitlines()] == ["ottawa: "] * 2
    assert list(data_dir.rglob("incomplete*"))
    assert len(load_dataset("ottawa", source=source)) == 5
    assert not list(data_dir.rglob("incomplete*"))


def test_runs_at_once_prepare_one_sound_dataset(source, data_dir):
    with ThreadPoolExecutor(4) as pool:
        sounds = list(pool.map(healthy_sound, [source] * 4))
    np.testing.assert_array_equal(sounds, [loadmat(source / HEALTHY)["H_1_0"][:, 1].astype("f4")] * 4)
    assert len(list(data_dir.rglob("*1.0.0*"))) == 1


@pytest.mark.parametrize("name", ["*.array_record*", "metadata.json", "dataset_info.json"])
@pytest.mark.parametrize("official", [True, False])
def test_a_damaged_prepared_dataset_names_the_folder_to_delete(source, data_dir, publish, name, official):
    if official:
        publish(Ottawa, source)
    healthy_sound(source)
    (path,) = data_dir.rglob(f"1.0.0/{name}")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError, match=f"{path.parent} is damaged; delete"):
        healthy_sound(source)


def test_preparing_holds_a_few_recordings_at_a_time(tmp_path):
    source = write_ottawa(tmp_path / "source", None, duration=0.25)
    healthy_sound(source)  # takes the imports out of the count
    tracemalloc.start()
    load_dataset("ottawa", source=source, config="all")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * (source / HEALTHY).stat().st_size


def test_as_a_plain_tfds_builder(source, data_dir, capsys):
    options = {"download_config": tfds.download.DownloadConfig(manual_dir=source)}
    examples = tfds.data_source("ottawa/paper", split="train[1:3]", download_and_prepare_kwargs=options)
    info, inner = examples.dataset_info, examples[0]
    assert (len(examples), info.features["label"].int2str(inner["label"])) == (2, "inner")
    assert inner["faults"] == {"inner": True, "outer": False, "ball": False, "cage": False}
    assert (inner["file"], inner["bearing"], inner["condition"]) == (b"I_1_2.mat", b"1", b"loaded")
    assert (inner["sample_rate"], inner["rpm"], inner["channels"]["sound"].shape) == (42_000, 1775, (420,))
    assert inner["geometry"] == pytest.approx(
        {"balls": 8, "ball_diameter": 6.77, "pitch_diameter": 28.5, "angle": 0}
    )
    assert ("Sehri" in info.citation, info.redistribution_info.license) == (True, "CC BY 4.0")
    assert Path(info.data_dir).is_relative_to(data_dir)
    assert capsys.readouterr().out == ""


def test_plain_tfds_is_not_stale_either(source, publish):
    publish(Ottawa, source)
    healthy_sound(source)
    overwrite(source / HEALTHY, 1)
    options = {"download_config": tfds.download.DownloadConfig(manual_dir=source)}
    examples = tfds.data_source("ottawa", split="train", download_and_prepare_kwargs=options)
    assert set(examples[0]["channels"]["sound"]) == {1}


def test_what_version_1_0_0_prepared_still_opens(data_dir):
    """The sample holds simulated signals, and must never be prepared anew."""
    shutil.copytree(Path(__file__).parent / "simulated-1.0.0", data_dir / "ottawa/paper/1.0.0")
    cage = load_dataset("ottawa")[4]
    assert (cage.label, cage.faults, cage.bearing, cage.sample_rate) == ("cage", ("cage",), "16", 42_000)
    assert (cage.channels["vibration"].shape, round(cage.channels["vibration"].mean())) == ((42,), 4)


def test_the_parsers_load_no_tfds():
    modules = ", ".join(f"tfds_builders.{name}.parse" for name in ("cwru", "sq", "paderborn", "ottawa"))
    heavy = "{'tensorflow_datasets', 'jaxbearing', 'scipy'} & set(sys.modules)"
    assert run(f"import sys, {modules}; print({heavy})").stdout == "set()\n"
