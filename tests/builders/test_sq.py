from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jaxbearing.data.datasets import load_dataset
from jaxbearing.data.simulator import simulate
from tests.builders.layouts import sq_text, write_sq
from tfds_builders.errors import DatasetError
from tfds_builders.sq.builder import CONSTANT_REPOSITORY, VARIABLE_REPOSITORY, Sq
from tfds_builders.sq.parse import parse

LABELS = ["normal", "inner-1", "inner-2", "inner-3", "outer-1", "outer-2", "outer-3"]


def test_the_default_downloads_the_vibration_at_29_hz_checked_by_git_blob(tmp_path, site, publish):
    files = publish(Sq, write_sq(tmp_path / "source", (19, 29), duration=0.01))
    site.files = {f"{CONSTANT_REPOSITORY}/{path}": data for path, data in files.items()}
    recordings = load_dataset("sq")
    assert len(site.requests) == 7
    assert [recording.label for recording in recordings] == list(LABELS)
    # Normal records run faster, but the condition must not tell them apart.
    assert {(r.condition, r.sample_rate, *r.channels) for r in recordings} == {("29 Hz", 25_600, "vibration")}
    assert (recordings[0].rpm, recordings[1].rpm) == pytest.approx((29.43 * 60, 29.05 * 60))
    assert (recordings[1].source, recordings[1].faults) == ("sq/REC3526_ch2.txt", ("inner",))
    written = np.loadtxt(tmp_path / "source/Inner_1/REC3526_ch2.txt", skiprows=16)[:, 1]
    np.testing.assert_array_equal(recordings[1].channels["vibration"], written.astype("f4"))


def test_a_paper_config_that_was_prepared_with_21_files_opens_whole(tmp_path, site, publish, caplog):
    files = publish(Sq, write_sq(tmp_path / "source", duration=0.002))
    site.files = {f"{CONSTANT_REPOSITORY}/{path}": data for path, data in files.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sq.builder_configs["paper"], "entries", Sq.builder_configs["29hz"].entries)
        load_dataset("sq")
    assert [recording.label for recording in load_dataset("sq")] == np.repeat(LABELS, 3).tolist()
    assert "14 more files" in caplog.text


def test_all_constant_speeds(tmp_path):
    source = write_sq(tmp_path / "source", (9, 19, 29, 39), duration=0.002)
    counts = Counter((r.label, r.condition) for r in load_dataset("sq", source=source, config="all"))
    assert counts == {(label, f"{speed} Hz"): 3 for label in LABELS for speed in (9, 19, 29, 39)}


def test_the_variable_speed_tacho_is_in_the_examples_but_not_in_the_recordings(tmp_path, site, publish):
    files = publish(Sq, write_sq(tmp_path / "source", variable=True, duration=0.004))
    site.files = {f"{VARIABLE_REPOSITORY}/{path}": data for path, data in files.items()}
    recordings = load_dataset("sq", config="variable")
    assert (len(recordings), list(dict.fromkeys(r.label for r in recordings))) == (52, LABELS)
    assert {(r.rpm, *r.channels) for r in recordings} == {(None, "vibration")}
    example = Sq(config="variable").as_data_source("train")[0]
    assert set(example["channels"]["tacho"]) == {0, 5}
    assert np.isnan(example["rpm"])


def test_the_variable_speed_set_loads_in_the_angle_domain(tmp_path, monkeypatch):
    config = Sq.builder_configs["variable"]
    monkeypatch.setattr(config, "entries", config.entries[:1])
    source = tmp_path / "source"
    source.mkdir()
    run_up = simulate(rpm=(1500, 3000), sample_rate=25_600, duration=0.4).channels
    (source / config.entries[0].file).write_bytes(sq_text(run_up["vibration"]))
    (source / config.entries[0].tacho_file).write_bytes(sq_text(run_up["tacho"], "ch3"))
    (recording,) = load_dataset("sq", source=source, config="variable_angle")
    assert (recording.label, recording.rpm, *recording.channels) == ("normal", 3000, "vibration")
    assert len(recording.channels["vibration"]) == pytest.approx(13 * 512, abs=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=30),
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.sampled_from([b"\r\n", b"\n"]),
)
def test_samples_survive_line_endings_and_a_bom(tmp_path, samples, bom, newline):
    (tmp_path / "a.txt").write_bytes(bom + sq_text(samples).replace(b"\r\n", newline))
    np.testing.assert_allclose(
        parse(tmp_path / "a.txt").channels["vibration"], samples, rtol=1e-8, atol=1e-300
    )


@pytest.mark.parametrize(("ending", "cause"), [(b"", "cut short, at 9 of 10"), (b"1\toops\r\n", "damaged")])
def test_a_damaged_file_is_refused(tmp_path, ending, cause):
    (tmp_path / "a.txt").write_bytes(b"".join(sq_text(np.ones(10)).splitlines(keepends=True)[:-1]) + ending)
    with pytest.raises(DatasetError, match=cause):
        parse(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "data", [b"", b"1,2\n3,4\n", bytes(range(256)), sq_text([1], "ch3").replace(b"(V)", b"(g)")]
)
def test_other_files_are_not_taken_for_sq(tmp_path, data):
    (tmp_path / "a.txt").write_bytes(data)
    assert parse(tmp_path / "a.txt") is None


def test_the_real_pair(recordings_folder):
    vibration, tacho = (parse(recordings_folder / f"sqv/IF_1/REC3603_ch{n}.txt") for n in (2, 3))
    assert vibration.sample_rate == tacho.sample_rate == 25_600
    assert len(vibration.channels["vibration"]) == len(tacho.channels["tacho"]) == 37_888
    assert vibration.channels["vibration"][[0, -1]].tolist() == [-2.41609624e-3, 1.35750698e-3]
