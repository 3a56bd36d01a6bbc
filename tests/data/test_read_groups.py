"""Files whose signals differ in rate or start, and tables with a row for each sensor and time."""

import nptdms
import numpy as np
import pytest
import scipy.io

import jaxbearing as jb
from jaxbearing.errors import DataError
from tests.data.test_read_binary import assert_recording, save_mat73

A, B = np.random.default_rng(0).normal(size=(2, 600)).round(4)
SLOW = B[:400]


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def interleaved(*names):
    return [(n / 1000, name, x[n]) for n in range(600) for name, x in zip(names, (A, B), strict=True)]


LONG_TABLES = {
    "by time": ("time,sensor,value", interleaved("DE", "FE"), ["DE", "FE"]),
    "by sensor": (
        "time,position,value",
        sorted(interleaved("DE", "FE"), key=lambda row: row[1]),
        ["DE", "FE"],
    ),
    "no header": ("", interleaved("DE", "FE"), ["DE", "FE"]),
    "numbered": ("time,where,value", interleaved(7, 3), ["7", "3"]),
    "numbered, by sensor": (
        "time,sensor_id,value",
        sorted(interleaved(1, 2), key=lambda row: row[1]),
        ["1", "2"],
    ),
    "counted": (
        "fs: 1000\nsample,channel,value",
        [(round(1000 * t), name, x) for t, name, x in interleaved(0, 1)],
        ["0", "1"],
    ),
    "sensor first": ("place,t,g", [(name, t, x) for t, name, x in interleaved("DE", "FE")], ["DE", "FE"]),
    "own stamps": (
        "time,type,value",
        [(t + 0.0004 * (name == "FE"), name, x) for t, name, x in interleaved("DE", "FE")],
        ["DE", "FE"],
    ),
    "no time": ("fs: 1000\nchannel,value", [row[1:] for row in interleaved("DE", "FE")], ["DE", "FE"]),
    "two keys": (
        "time,sensor,axis,value",
        [(t, "DE" if name == "x" else "FE", name, x) for t, name, x in interleaved("x", "y")],
        ["DE.x", "FE.y"],
    ),
}


@pytest.mark.parametrize("form", LONG_TABLES)
def test_a_long_table_gives_a_channel_for_each_sensor(tmp_path, form):
    header, rows, names = LONG_TABLES[form]
    assert_recording(
        jb.read(write(tmp_path / "a.csv", header, rows)), dict(zip(names, (A, B), strict=True)), 1000
    )


@pytest.mark.parametrize(
    "other",
    [
        lambda n: "ab"[n > 300],
        lambda n: "ab"[n % 50 == 0],
        lambda n: n % 2,
        lambda n: round(B[n]),
        lambda n: n % 8,
    ],
    ids=["label", "marker", "square wave", "converter", "counter"],
)
@pytest.mark.parametrize("decimals", [4, 2])
def test_other_columns_of_few_values_name_no_sensors(tmp_path, other, decimals):
    rows = [(round(n / 1000, decimals), other(n), A[n]) for n in range(600)]
    recording = jb.read(write(tmp_path / "a.csv", "time,b,a", rows))
    np.testing.assert_array_equal(recording.channels["a"], A)


@pytest.mark.parametrize("name", ["", "de"])
def test_a_row_of_no_known_sensor_is_refused(tmp_path, name):
    rows = interleaved("DE", "FE")
    rows[40] = (0.02, name, 1.5)
    with pytest.raises(DataError, match=f"row 42 names the sensor '{name}'"):
        jb.read(write(tmp_path / "a.csv", "time,sensor,value", rows))


TABLES_OF_TWO_RATES = {
    "long": (
        "time,sensor,value",
        sorted([*((n / 1000, "a", A[n]) for n in range(600)), *((n / 250, "b", B[n]) for n in range(150))]),
    ),
    "every fourth row": ("time,a,b", [(n / 1000, A[n], "" if n % 4 else B[n // 4]) for n in range(600)]),
    "own time column": (
        "time,a,time (s),b",
        [(n / 1000, A[n], *((n / 250, B[n]) if n < 150 else ())) for n in range(600)],
    ),
}


@pytest.mark.parametrize("form", TABLES_OF_TWO_RATES)
def test_a_table_s_slower_channel_is_read_on_request(tmp_path, caplog, form):
    path = write(tmp_path / "a.csv", *TABLES_OF_TWO_RATES[form])
    assert_recording(jb.read(path), {"a": A}, 1000)
    assert "left out 'b'" in caplog.text
    assert_recording(jb.read(path, channels=["B"]), {"b": B[:150]}, 250)
    with pytest.raises(DataError, match="'a' and 'b' differ in sample rate"):
        jb.read(path, channels=["a, b"])


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat73])
@pytest.mark.parametrize(
    ("variables", "names", "slow_rate"),
    [
        ({"vib": A, "fs_vib": 12_000, "mic": SLOW, "fs_mic": 8000}, ("vib", "mic"), 8000),
        ({"vib": A, "fs": 12_000, "current": SLOW, "cur_fs": 8000}, ("vib", "current"), 8000),
        ({"x1": A, "Fs1": 12_000, "x2": SLOW, "Fs2": 8000}, ("x1", "x2"), 8000),
        ({"a": {"x": A, "fs": 12_000}, "b": {"x": SLOW, "dt": 1.25e-4}}, ("a.x", "b.x"), 8000),
        ({"a": A, "ta": np.arange(600) / 12_000, "b": SLOW, "tb": np.arange(400) / 8000}, ("a", "b"), 8000),
        ({"a": A, "fs": 12_000, "b": SLOW}, ("a", "b"), None),
    ],
)
def test_each_variable_gets_its_own_rate(tmp_path, caplog, save, variables, names, slow_rate):
    save(tmp_path / "a.mat", variables)
    assert_recording(jb.read(tmp_path / "a.mat"), {names[0]: A}, 12_000)
    assert repr(names[1]) in caplog.text
    assert_recording(jb.read(tmp_path / "a.mat", channels=names[1]), {names[1]: SLOW}, slow_rate)


def test_time_vectors_of_one_length_keep_their_signals_apart(tmp_path):
    times = np.arange(600) / 12_000
    scipy.io.savemat(tmp_path / "a.mat", {"a": A, "t_a": times, "b": B, "t_b": 2 * times})
    assert_recording(jb.read(tmp_path / "a.mat"), {"a": A}, 12_000)
    assert_recording(jb.read(tmp_path / "a.mat", channels=["b"]), {"b": B}, 6000)


def test_the_entries_of_a_struct_array_keep_their_rates(tmp_path):
    entries = np.array([(A, 12_000.0), (B, 8000.0)], [("data", object), ("fs", object)])
    scipy.io.savemat(tmp_path / "a.mat", {"s": entries})
    assert_recording(jb.read(tmp_path / "a.mat"), {"s.data.1": A}, 12_000)
    assert_recording(jb.read(tmp_path / "a.mat", channels=["s.data.2"]), {"s.data.2": B}, 8000)


def test_what_a_mat_file_states_wins_over_its_names(tmp_path):
    path = tmp_path / "H_1_0.mat"
    scipy.io.savemat(path, {"X130_DE_time": A, "t": np.arange(600) / 24_000, "X130RPM": 900})
    assert_recording(jb.read(path), {"DE": A}, 24_000)
    assert jb.read(path).rpm == 900
    scipy.io.savemat(path, {"X130_DE_time": A})
    assert [jb.read(path, sample_rate=given).sample_rate for given in (None, 24_000)] == [12_000, 24_000]
    scipy.io.savemat(path, {"data": np.c_[A, B, -A, -B], "fs": 20_000})
    assert_recording(jb.read(path), {"1": A, "2": B, "3": -A, "4": -B}, 20_000)
    assert jb.read(path).rpm is None
    scipy.io.savemat(path, {"data": np.c_[A, B, -A, -B], "fs": 42_000})
    assert_recording(jb.read(path), {"vibration": A, "sound": B}, 42_000)


def test_an_original_s_rate_is_certain(recordings_folder):
    with pytest.raises(DataError, match="48000 Hz by its dataset"):
        jb.read(recordings_folder / "cwru/97.mat", sample_rate=12_000)


def save_tdms(path, *channels):
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject(*channel) for channel in channels])
    return path


def test_tdms_groups_of_different_times_are_not_simultaneous(tmp_path, caplog):
    def at(time):
        return {"wf_increment": 1e-4, "wf_start_time": np.datetime64(f"2024-01-01T{time}")}

    channels = [("one", "a", A, at("10:00")), ("same", "b", B, at("10:00")), ("two", "a", -A, at("10:05"))]
    path = save_tdms(tmp_path / "a.tdms", *channels)
    assert_recording(jb.read(path), {"one.a": A, "b": B}, 10_000)
    assert "left out 'two.a'" in caplog.text
    assert_recording(jb.read(path, prefer=["absent", "two.a"]), {"two.a": -A}, 10_000)


def test_a_tdms_spectrum_is_no_waveform(tmp_path, caplog):
    spectrum = ("rig", "fft", B, {"wf_increment": 0.005, "wf_xunit_string": "Hz"})
    with pytest.raises(DataError, match="this is a spectrum"):
        jb.read(save_tdms(tmp_path / "a.tdms", spectrum))
    both = save_tdms(tmp_path / "b.tdms", spectrum, ("rig", "a", A, {"wf_increment": 0.1}))
    assert_recording(jb.read(both), {"a": A}, 10)
    assert "left out 'fft': spectra" in caplog.text


def test_a_dataset_takes_the_asked_group_and_stretches_of_one_file(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"vib": A, "fs_vib": 12_000, "mic": SLOW, "fs_mic": 8000})
    (tmp_path / "manifest.csv").write_text("file,label,rows\na.mat,one,:200\na.mat,two,201:\n")
    one, two = jb.load_dataset("files", source=tmp_path, prefer=["mic"])
    assert_recording(one, {"mic": SLOW[:200]}, 8000)
    assert_recording(two, {"mic": SLOW[200:]}, 8000)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("time,value", [(t, x) for t, _, x in interleaved(0, 1)]),
        ("fs: 1000\ntime,value", [(t, x) for t, _, x in interleaved(0, 1)]),
        ("time,sensor,g", interleaved("", "")),
        ("time,g", [(t, x + gravity) for t, gravity, x in interleaved(0, 9.8)]),
        ("time,g", [(t / 12.8, x) for t, _, x in interleaved(0, 1)]),
    ],
    ids=["missing", "stated rate", "empty", "two levels", "not rounded"],
)
def test_a_long_table_without_its_sensors_is_refused(tmp_path, header, rows):
    with pytest.raises(DataError, match="repeats each time 2 times, as for 2 sensors"):
        jb.read(write(tmp_path / "a.csv", header, rows))


def test_one_signal_may_have_two_samples_for_each_time(tmp_path, caplog):
    rows = [(n // 2, A[n]) for n in range(600)]
    given = jb.read(write(tmp_path / "a.csv", "time_ms,value", rows), sample_rate=2000)
    assert_recording(given, {"value": A}, 2000)
    assert not caplog.text
    assert_recording(jb.read(write(tmp_path / "a.csv", "time_ms,a", rows)), {"a": A}, 2000)
    assert "read as one signal with rounded times" in caplog.text


def test_a_long_table_s_index_numbers_and_rate_are_no_channels(tmp_path):
    rows = [(n, t, name, n % 2, x, 1000) for n, (t, name, x) in enumerate(interleaved("DE", "FE"))]
    path = write(tmp_path / "a.csv", ",time,sensor,slot,value,fs", rows)
    assert_recording(jb.read(path), {"DE": A, "FE": B}, 1000)


@pytest.mark.parametrize(
    "timing",
    [
        {"time": np.arange(600) * 0.004, "time_unit": "ms"},
        {"dt": 0.004, "dt_units": "ms"},
        {"fs": 250, "fsUnit": "kHz"},
        {"fs": [250_000, 250_000]},
    ],
)
def test_timing_may_be_spread_over_variables(tmp_path, timing):
    scipy.io.savemat(tmp_path / "a.mat", {"a": A, **timing})
    assert_recording(jb.read(tmp_path / "a.mat"), {"a": A}, 250_000)


def test_a_step_in_shaft_angle_gives_no_rate(tmp_path):
    channel = ("rig", "a", A, {"wf_increment": 0.001, "wf_xunit_string": "rev"})
    assert_recording(jb.read(save_tdms(tmp_path / "a.tdms", channel)), {"a": A}, None)
