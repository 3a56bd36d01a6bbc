from collections import Counter
from functools import partial

import numpy as np
import pytest
from pymatreader import read_mat
from scipy.io import loadmat

from jaxbearing.data.datasets import load_dataset
from jaxbearing.errors import DataError
from tests.builders import layouts
from tests.builders.layouts import PADERBORN_PAPER, mat, paderborn_variables, rar, write_paderborn
from tfds_builders.errors import DatasetError
from tfds_builders.paderborn import archive
from tfds_builders.paderborn.builder import BEARINGS, Paderborn
from tfds_builders.paderborn.parse import parse

ENTRIES = {config.name: config.entries for config in Paderborn.BUILDER_CONFIGS}
write_small = partial(write_paderborn, runs=2, duration=0.002)


def test_selections():
    assert {name: len(entries) for name, entries in ENTRIES.items()} == {
        "paper": 8 * 20,
        "all_conditions": 8 * 80,
        "unseen_bearings": 17 * 80 - 4,
        "all": 32 * 80 - 5,
    }
    labels = {
        name: Counter({e.bearing: e.label for e in entries}.values()) for name, entries in ENTRIES.items()
    }
    assert labels["all_conditions"] == labels["paper"] == dict.fromkeys(PADERBORN_PAPER, 1)
    assert labels["unseen_bearings"] == {"healthy": 6, "outer": 5, "inner": 6}
    assert labels["all"] == {"healthy": 6, "outer": 12, "inner": 11, "inner+outer": 3}
    smaller = {entry.bearing for entry in ENTRIES["all"] if entry.geometry.pitch_diameter == 28.55}
    assert smaller == {"KA04", "KA15", "KI16", "KI21", "KB24", "KB27"}


@pytest.mark.parametrize("load", [read_mat, partial(loadmat, simplify_cells=True)])
def test_channels_are_chosen_by_name_and_the_time_axes_ignored(tmp_path, load):
    name = "N09_M07_F10_KA15_1"
    variables = paderborn_variables(name, duration=0.002)
    series = variables[name]["Y"]
    variables[name]["Y"] = np.roll(series, 3)
    (tmp_path / "a.mat").write_bytes(mat(variables))
    channels, sample_rate, rpm = parse(load(tmp_path / "a.mat"), tmp_path / "a.mat")
    assert (list(channels), sample_rate, rpm) == (
        ["vibration_1", "phase_current_1", "phase_current_2"],
        64e3,
        900,
    )
    np.testing.assert_array_equal(list(channels.values()), np.concatenate(series["Data"][0, [6, 1, 2]]))
    assert parse({"bearing": {"Y": np.ones(3)}, "x": 1}, tmp_path / "a.mat") is None


def test_archives_and_their_nested_contents_give_the_same(tmp_path):
    write_small(tmp_path / "mixed", PADERBORN_PAPER[1:], packed=True)
    write_small(tmp_path / "mixed/K001", ["K001"])
    mixed = load_dataset("paderborn", source=tmp_path / "mixed")
    unpacked = load_dataset("paderborn", source=write_small(tmp_path / "unpacked"))
    assert [recording.label for recording in mixed] == np.repeat(PADERBORN_PAPER, 2).tolist()
    assert (mixed[4].faults, mixed[4].condition, mixed[4].rpm) == (("outer",), "N15_M07_F10", 1500)
    for one, other in zip(mixed, unpacked, strict=True):
        np.testing.assert_equal(dict(one.channels), dict(other.channels))


def test_the_corrupt_file_and_the_duplicates_are_left_out_by_name(tmp_path, caplog):
    source = write_small(tmp_path / "source", BEARINGS, layouts.PADERBORN_CONDITIONS, runs=1)
    write_small(source, ["KA04"], ["N09_M07_F10", "N15_M07_F04"], runs=20)
    (source / "KA08/N15_M01_F10_KA08_2.mat").write_bytes(b"corrupt")
    recordings = load_dataset("paderborn", source=source, config="all")
    counts = Counter(recording.condition for recording in recordings if recording.bearing == "KA04")
    assert (counts["N09_M07_F10"], counts["N15_M07_F04"]) == (19, 17)
    assert {recording.faults for recording in recordings if recording.bearing == "KB23"} == {
        ("inner", "outer")
    }
    assert "N15_M01_F10_KA08_2.mat (corrupt in the official archive)" in caplog.text


def test_the_mirror_stands_in(tmp_path, site, publish, data_dir):
    files = publish(Paderborn, write_small(tmp_path / "source", packed=True))
    site.files = {f"mirror/{path}": data for path, data in files.items()}
    assert len(load_dataset("paderborn")) == 16
    assert not list(data_dir.rglob("*.mat"))
    only = next(original for original in Paderborn.ORIGINALS if original.name == "KA08.rar")
    assert Paderborn()._addresses(only) == [f"{site.url}/KA08.rar"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"<html>", r"KA16\.rar is damaged"),
        (lambda data: data[:-2000], r"KA16\.rar is damaged"),
        (lambda data: data[:1000] + b"12345678" + data[1008:], r"KA16\.rar is damaged"),
        (lambda data: rar({"readme.txt": b"empty"}), r"lacks paderborn's KA16\.rar for KA16"),
    ],
)
def test_a_spoilt_archive_never_drops_a_class(tmp_path, spoil, cause):
    path = write_small(tmp_path / "source", packed=True) / "KA16.rar"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(DataError, match=cause):
        load_dataset("paderborn", source=path.parent)


def test_members_stay_inside_the_folder(tmp_path):
    folder = tmp_path / "one/two"
    folder.mkdir(parents=True)
    members = {"../a.mat": b"a", f"{tmp_path}/b.mat": b"b", "../../unwanted.mat": b"c"}
    (tmp_path / "x.rar").write_bytes(rar(members))
    archive.unpack(tmp_path / "x.rar", {"a.mat", "b.mat"}, folder)
    assert sorted(tmp_path.rglob("*.mat")) == [folder / "a.mat", folder / "b.mat"]


def test_an_oversized_member_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MEMBER_BYTES", 2**20)
    (tmp_path / "x.rar").write_bytes(rar({"a.mat": bytes(2**20 + 1)}))
    with pytest.raises(DatasetError, match="over 1 MB"):
        archive.unpack(tmp_path / "x.rar", {"a.mat"}, tmp_path)
