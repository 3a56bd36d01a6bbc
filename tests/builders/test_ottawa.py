import json
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import loadmat

from jaxbearing.data.datasets import load_dataset
from jaxbearing.errors import DataError
from tests.builders.layouts import write_ottawa
from tfds_builders.ottawa.builder import Ottawa
from tfds_builders.ottawa.parse import parse


@pytest.mark.parametrize(("suffix", "columns"), [(".mat", 5), (".mat", 4), (".csv", 5), (".csv", 4)])
def test_every_release_and_format_gives_vibration_and_sound_alone(tmp_path, suffix, columns):
    matrix = loadmat(write_ottawa(tmp_path / "mat", duration=0.01) / "4_Ball_Faults/B_11_2.mat")["B_11_2"]
    source = write_ottawa(tmp_path / "source", duration=0.01, suffix=suffix, columns=columns)
    recordings = load_dataset("ottawa", source=source)
    assert [recording.label for recording in recordings] == ["healthy", "inner", "outer", "ball", "cage"]
    # The logged speed, 2190 here, is not believed.
    assert {(r.sample_rate, r.rpm, *r.channels) for r in recordings} == {(42_000, 1775, "vibration", "sound")}
    np.testing.assert_array_equal(list(recordings[3].channels.values()), matrix.T[:2].astype("f4"))
    assert [recording.condition for recording in recordings].index("unloaded") == 3


def test_a_healthy_file_shares_its_bearing_with_two_faulty_ones(tmp_path):
    source = write_ottawa(tmp_path / "source", None, duration=0.002)
    recordings = load_dataset("ottawa", source=source, config="all")
    assert Counter(recording.bearing for recording in recordings) == {str(k): 3 for k in range(1, 21)}
    assert [r.faults for r in recordings if r.bearing == "7"] == [(), ("outer",), ("outer",)]


def test_mat_files_are_preferred_to_csv_files_beside_them(tmp_path):
    write_ottawa(tmp_path / "source/csv", duration=0.01, suffix=".csv")
    write_ottawa(tmp_path / "source/mat", duration=0.02)
    assert len(load_dataset("ottawa", source=tmp_path / "source")[0].channels["sound"]) == 840


def test_a_copy_saved_as_mat_7_3(tmp_path):
    path = write_ottawa(tmp_path / "source", duration=0.01) / "1_Healthy/H_1_0.mat"
    matrix = loadmat(path)["H_1_0"]
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("H_1_0", data=matrix.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    healthy = load_dataset("ottawa", source=tmp_path / "source")[0]
    np.testing.assert_array_equal(healthy.channels["sound"], matrix[:, 1].astype("f4"))


def test_the_download_follows_the_listing(tmp_path, site, publish):
    files = publish(Ottawa, write_ottawa(tmp_path / "source", None, duration=0.002))
    listings = {"Spectrograms": []}
    for original in Ottawa.ORIGINALS:
        details = {"download_url": f"{site.url}/{original.path}", "sha256_hash": original.checksum}
        entry = {"filename": original.name, "content_details": details}
        listings.setdefault(Path(original.path).parent.name, []).append(entry)
    pages = {f"files?folder_id=id{name}&version=5": listing for name, listing in listings.items()}
    pages["folders/5"] = [{"id": f"id{name}", "name": name} for name in listings]
    site.files = files | {path: json.dumps(page).encode() for path, page in pages.items()}
    assert len(load_dataset("ottawa")) == 5
    assert len(site.requests) == 1 + 5 + 5


@pytest.mark.parametrize("page", [b"<html>", b'{"error": 1}', b"[]"])
def test_a_changed_site_leaves_the_way_by_hand(site, page):
    site.files = {"folders/5": page}
    with pytest.raises(DataError, match=r"H_1_0\.mat.*C_16_2\.mat from https://doi\.org/10\.17632"):
        load_dataset("ottawa")


def test_other_matrices_are_not_taken_for_ottawa():
    assert parse({"data": np.ones((9, 5))}, Path("pump.mat")) is None
    assert parse({"H_1_0": np.ones((9, 2))}, Path("H_1_0.mat")) is None
    assert parse({"H_1_0": np.ones((9, 5))}, Path("pump.mat")).sample_rate == 42_000
