import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

from jaxbearing.data.datasets import load_dataset
from jaxbearing.errors import DataError
from tests.builders.layouts import CWRU_PAPER, mat, write_cwru
from tfds_builders.cwru.builder import Cwru
from tfds_builders.cwru.parse import parse, records
from tfds_builders.errors import DatasetError
from tfds_builders.resampling import resample

ENTRIES = {config.name: config.entries for config in Cwru.BUILDER_CONFIGS}


def parsed(folder, name, variables):
    path = folder / name
    path.write_bytes(mat(variables))
    return parse(loadmat(path), path)


def test_selections():
    sizes = {name: (len(entries), len({e.label for e in entries})) for name, entries in ENTRIES.items()}
    assert sizes == {
        "paper": (10, 10),
        "all_loads": (40, 10),
        "faults_all_loads": (36, 9),
        "unseen_bearings": (72, 18),
        "all": (161, 21),
        "48k": (56, 10),
    }
    assert [entry.file for entry in ENTRIES["paper"]] == [f"{number}.mat" for number in CWRU_PAPER]
    assert set(Counter((e.bearing, e.condition) for e in ENTRIES["unseen_bearings"]).values()) == {1}


def test_the_whole_dataset_has_one_rate_and_names_physical_bearings(tmp_path):
    source = write_cwru(tmp_path / "source", records(), duration=0.01)
    loaded = {int(Path(r.source).stem): r for r in load_dataset("cwru", source=source, config="all")}
    assert list(loaded) == list(records())
    assert {(r.sample_rate, len(r.channels["DE"])) for r in loaded.values()} == {(12_000, 120)}
    # Load, rate and clock position do not make another bearing; the end does.
    assert {loaded[number].bearing for number in (130, 131, 135, 144, 156)} == {"DE-outer-007"}
    assert loaded[294].bearing == "FE-outer-007"
    assert {loaded[number].bearing for number in range(97, 101)} == {"normal"}
    # The published orders, which the diameters' four digits fix to about 1e-3.
    assert loaded[130].geometry.orders == pytest.approx((5.4152, 3.5848, 4.7135, 0.3983), abs=1e-3)
    assert loaded[294].geometry.orders == pytest.approx((4.9469, 3.0530, 3.9874, 0.3817), abs=1e-3)
    one_sensor = [number for number, recording in loaded.items() if list(recording.channels) == ["DE"]]
    assert one_sensor == [189, 201, 213, 226, 238, *range(3001, 3009)]
    fast = load_dataset("cwru", source=source, config="48k")
    assert {(r.sample_rate, len(r.channels["DE"])) for r in fast} == {(48_000, 480)}


@pytest.mark.parametrize(("hertz", "gain"), [(0, 1), (100, 1), (5400, 1), (6000, 0), (6500, 0), (20_000, 0)])
def test_resampling_keeps_the_band_in_time_and_lets_nothing_alias(hertz, gain):
    tone = np.cos(2 * np.pi * hertz * np.arange(4800) / 48_000)
    np.testing.assert_allclose(
        resample(tone, 1, 4)[100:-100], gain * tone[::4][100:-100], atol=1e-4 + gain * 1e-4
    )


def test_a_file_with_two_records_gives_its_own_or_is_refused(tmp_path):
    both = {"X098_DE_time": np.zeros((4, 1)), "X099_DE_time": np.ones((4, 1))}
    signals = parsed(tmp_path, "99_0.mat", both)
    assert (signals.channels["DE"].tolist(), *signals[1:]) == ([1] * 4, 48_000, 1750)
    with pytest.raises(DatasetError, match="records 98 and 99"):
        parsed(tmp_path, "normal.mat", both)


@pytest.mark.parametrize(
    ("name", "number", "rate"),
    [("174.mat", 173, 48_000), ("3001.mat", 56, 12_000), ("97.mat", 105, 12_000), ("100.mat", 1, None)],
)
def test_the_rate_follows_the_record_held(tmp_path, name, number, rate):
    assert parsed(tmp_path, name, {f"X{number:03}_DE_time": np.ones((4, 1))}).sample_rate == rate


@pytest.mark.parametrize(("stored", "rpm"), [(1775, 1775), (1732, 1772)])
def test_an_implausible_stored_speed_gives_way_to_the_nominal(tmp_path, stored, rpm):
    assert (
        parsed(tmp_path, "279.mat", {"X279_DE_time": np.ones((4, 1)), "X279RPM": np.uint16(stored)}).rpm
        == rpm
    )


def test_other_layouts_are_not_taken_for_cwru(tmp_path):
    assert parsed(tmp_path, "105.mat", {"DE": np.ones((4, 1))}) is None


def test_swapped_names_do_not_swap_labels(tmp_path):
    source = write_cwru(tmp_path / "source")
    inner = loadmat(source / "105.mat")["X105_DE_time"][:, 0]
    for old, new in (("105.mat", "held"), ("118.mat", "105.mat"), ("held", "118.mat")):
        (source / old).rename(source / new)
    recording = load_dataset("cwru", source=source)[1]
    assert recording.label == "inner-007"
    np.testing.assert_array_equal(recording.channels["DE"], inner)


def test_a_missing_load_is_refused(tmp_path):
    numbers = [int(Path(entry.file).stem) for entry in ENTRIES["all_loads"] if entry.file != "99.mat"]
    with pytest.raises(DataError, match=r"lacks cwru's 99\.mat for normal"):
        load_dataset(
            "cwru", source=write_cwru(tmp_path / "source", numbers, duration=0.01), config="all_loads"
        )


def test_real_files_renamed_and_nested(recordings_folder, tmp_path, caplog):
    for depth, number in enumerate(CWRU_PAPER):
        folder = tmp_path.joinpath("source", *["deeper"] * depth)
        folder.mkdir(parents=True)
        shutil.copy(recordings_folder / f"cwru/{number}.mat", folder / f"{CWRU_PAPER[depth - 1]}_0.mat")
    normal, *faults = load_dataset("cwru", source=tmp_path / "source")
    assert "checksum" not in caplog.text
    assert (normal.faults, normal.sample_rate, normal.channels["FE"].shape) == ((), 12_000, (60_985,))
    for number, recording in zip(CWRU_PAPER[1:], faults, strict=True):
        original = loadmat(recordings_folder / f"cwru/{number}.mat")
        assert (list(recording.channels), recording.rpm) == (
            ["DE", "FE", "BA"],
            original[f"X{number}RPM"].item(),
        )
        for name, samples in recording.channels.items():
            np.testing.assert_array_equal(samples, original[f"X{number}_{name}_time"][:, 0].astype("f4"))


def test_real_benchmark_files(recordings_folder):
    recordings = load_dataset("cwru", source=recordings_folder, config="unseen_bearings")
    assert (len(recordings), len({recording.bearing for recording in recordings})) == (72, 18)
    assert next(recording.rpm for recording in recordings if recording.source == "cwru/279.mat") == 1772


@pytest.mark.parametrize(
    ("number", "expected"), [(174, (["DE", "FE"], 48_000, 1796)), (3001, (["DE"], 12_000, 1797))]
)
def test_real_misnumbered_files_are_known_by_checksum(recordings_folder, tmp_path, number, expected):
    path = Path(shutil.copy(recordings_folder / f"cwru/{number}.mat", tmp_path / "renamed.mat"))
    channels, *facts = parse(loadmat(path), path)
    assert (list(channels), *facts) == expected


def test_a_copy_that_states_another_rate_is_refused(tmp_path):
    source = write_cwru(tmp_path / "source", duration=0.01)
    (source / "130.mat").write_bytes(mat({"X130_DE_time": np.arange(99.0), "fs": 24_000}))
    with pytest.raises(DataError, match=r"130\.mat states 24000 Hz, and the original is sampled at 12000"):
        load_dataset("cwru", source=source)
