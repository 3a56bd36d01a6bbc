"""UFF 58, workbooks, Parquet and HDF5, and the formats that are only named."""

import bz2
import datetime
import gzip
import pickle
import struct
import tracemalloc
import zipfile

import h5py
import nptdms
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import pyuff
import soundfile
import xlsxwriter

import jaxbearing as jb
from jaxbearing.data.readers import tdms_chunks, text
from jaxbearing.data.readers.stored import EXCERPT, StoredChannel
from jaxbearing.errors import DataError
from tests.data.test_read_binary import assert_recording, save_tdms

A, B = np.random.default_rng(0).normal(size=(2, 301)).round(3)
TIMES = np.arange(301) / 8000


def function(samples, *, binary=0, step=1 / 8000, **settings):
    fields = {"func_type": 1, "rsp_node": 1, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0, "id1": "Time"}
    fields |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
    times = step * np.arange(len(samples))
    return pyuff.prepare_58(binary=binary, data=samples, x=times, abscissa_spacing=1, **fields | settings)


def save_uff(path, *functions):
    pyuff.UFF(str(path)).write_sets(list(functions))
    return path


def test_uff_time_histories_by_point_without_the_spectra(tmp_path, caplog):
    spectrum = function(B, func_type=2, abscissa_spec_data_type=18, id1="FFT")
    slow = function(B[:150], step=1 / 4000, id1="Tacho")
    path = save_uff(tmp_path / "a.dat", spectrum, function(A), function(B, rsp_node=2, rsp_dir=-1), slow)
    assert_recording(jb.read(path), {"1+Z": A, "2-X": B}, 8000)
    assert "left out 'FFT'" in caplog.text
    assert_recording(jb.read(path, channels=["Tacho"]), {"Tacho": B[:150]}, 4000)
    path.write_bytes(path.read_bytes().replace(b"\n", b"  \r\n"))
    assert_recording(jb.read(path), {"1+Z": A, "2-X": B}, 8000)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(DataError, match="cut short"):
        jb.read(path)


def test_binary_uff(tmp_path):
    lines = save_uff(tmp_path / "a.uff", function(A)).read_bytes().splitlines(keepends=True)[:13]
    lines[1] = f"{58:6}b{1:6}{2:6}{11:12}{A.nbytes:12}{0:6}{0:6}{0:12}{0:12}\n".encode()
    (tmp_path / "b.dat").write_bytes(b"".join(lines) + A.tobytes() + b"    -1\n")
    assert_recording(jb.read(tmp_path / "b.dat"), {"Time": A}, 8000)


def test_a_column_of_integers_is_no_universal_file(tmp_path):
    (tmp_path / "a.txt").write_text("    -1\n    58\n    12\n    -7\n")
    assert jb.read(tmp_path / "a.txt").channels["1"].tolist() == [-1, 58, 12, -7]


def save_workbook(path, corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(
        path, {"default_date_format": "yyyy-mm-dd hh:mm:ss.000", "nan_inf_to_errors": True}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return path


TABLE = [["time", "a", "b"], *np.c_[TIMES, A, B].tolist()]


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": TABLE},
        {"Data": TABLE, "corner": (3, 2)},
        {"Empty": [], "Notes": [["Pump 3"]], "Data": [["Pump 3, run 2"], [], *TABLE]},
        {"Info": [["Sample rate", 8000], ["Gain", 10]], "Data": [row[1:] for row in TABLE]},
        {"Data": [[f"{cell}".replace(".", ",").replace("-", "\u2212") for cell in row] for row in TABLE]},
    ],
    ids=["plain", "offset", "titles", "settings sheet", "numbers as text"],
)
def test_workbooks(tmp_path, sheets):
    assert_recording(jb.read(save_workbook(tmp_path / "a.dat", **sheets)), {"a": A, "b": B}, 8000)


def test_a_workbook_s_dates_and_further_sheets(tmp_path, caplog):
    start = datetime.datetime(2024, 1, 1, 23, 59, 59, 800_000)
    dated = [["when", "a"], *([start + datetime.timedelta(milliseconds=2 * n), B[n]] for n in range(301))]
    path = save_workbook(tmp_path / "a.xlsx", One=TABLE, Two=dated)
    assert_recording(jb.read(path), {"a": A, "b": B}, 8000)
    assert "left out 'Two.a'" in caplog.text
    assert_recording(jb.read(path, channels=["Two.a"]), {"Two.a": B}, 500)


def test_a_short_table_beside_empty_sheets_and_a_long_one_beside_a_summary(tmp_path, caplog):
    path = save_workbook(tmp_path / "a.xlsx", Sheet1=TABLE[:21], Sheet2=[], Sheet3=[])
    assert_recording(jb.read(path), {"a": A[:20], "b": B[:20]}, 8000)
    save_workbook(path, Summary=[*TABLE[:50], ["Peaks"], *TABLE[:50]], Data=TABLE)
    assert_recording(jb.read(path), {"a": A, "b": B}, 8000)
    assert "left out the sheet 'Summary'" in caplog.text


def test_a_workbook_s_faults_are_named_by_sheet_and_row(tmp_path):
    path = save_workbook(
        tmp_path / "a.xlsx", corner=(2, 0), Data=[*TABLE[:9], [0.001, np.nan, 1], *TABLE[10:]]
    )
    with pytest.raises(DataError, match="sheet 'Data': row 12, column 'a': '#NUM!' is a missing value"):
        jb.read(path)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1000000", 1)
    with pytest.raises(DataError, match=r"XFD1000000 is .* over the limit"):
        jb.read(path)


@pytest.mark.parametrize(
    ("columns", "metadata"),
    [
        ({"when": np.datetime64("2024-01-01", "ns") + np.arange(301) * 125_000, "a": A, "b": B}, None),
        ({"a": A, "b": B, "note": ["x"] * 301, "__index_level_0__": np.arange(301)}, {"fs": "8000"}),
        ({"a": A, "b": B}, {"PANDAS_ATTRS": '{"sample_rate": 8000}'}),
        (
            {
                "time": np.repeat(TIMES, 2),
                "sensor": pa.array(["a", "b"] * 301).dictionary_encode(),
                "g": np.c_[A, B].ravel(),
            },
            None,
        ),
    ],
    ids=["time stamps", "metadata", "pandas", "long"],
)
def test_parquet(tmp_path, columns, metadata):
    pyarrow.parquet.write_table(pa.table(columns, metadata=metadata), tmp_path / "a.dat", row_group_size=100)
    assert_recording(jb.read(tmp_path / "a.dat"), {"a": A, "b": B}, 8000)


def test_a_null_in_parquet_is_named(tmp_path):
    pyarrow.parquet.write_table(pa.table({"a": [1, 2, None, 3]}), tmp_path / "a.parquet")
    with pytest.raises(DataError, match="sample 3, column 'a' is nan"):
        jb.read(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("datasets", "attributes", "names"),
    [
        ({"a": A, "b": B}, {"/": {"Fs": 8000}}, "ab"),
        ({"run/a": A, "run/b": B, "fs": 8000}, {"run": {"operator": "Ann", "gains": [1, 2]}}, "ab"),
        ({"data": np.stack([A, B])}, {"data": {"dt": 0.125, "x_unit": np.bytes_("ms")}}, "12"),
        ({"table": np.rec.fromarrays([TIMES, A, B], names="time,a,b")}, {}, "ab"),
        ({"a": A, "b": B, "c": A}, {"a": {"fs": 8000}, "b": {"fs": 8000}, "c": {"fs": 100}}, "ab"),
    ],
)
def test_hdf5(tmp_path, datasets, attributes, names):
    with h5py.File(tmp_path / "a.dat", "w") as file:
        file.update(datasets)
        for name, values in attributes.items():
            file[name].attrs.update(values)
    assert_recording(jb.read(tmp_path / "a.dat"), dict(zip(names, (A, B), strict=True)), 8000)


def test_hdf5_links_to_other_files_are_not_followed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"] = h5py.ExternalLink("other.h5", "a")
    with pytest.raises(DataError, match="refers to data outside itself"):
        jb.read(tmp_path / "a.h5")


LONG = np.random.default_rng(0).integers(-999, 999, (EXCERPT + 900, 2)) / 8
LONG_TIMES = np.arange(len(LONG)) / 8000


def save_long(path):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["table"] = np.rec.fromarrays([LONG_TIMES, *LONG.T], names="time,a,b")
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.table({"time": LONG_TIMES, "a": LONG[:, 0], "b": LONG[:, 1]}), path)
    elif path.suffix == ".tdms":
        save_tdms(path, [(name, x, {"wf_increment": 1 / 8000}) for name, x in zip("ab", LONG.T, strict=True)])
    else:
        rows = "".join(f"{t},a,{a}\n{t},b,{b}\n" for t, a, b in np.c_[LONG_TIMES, LONG].tolist())
        path.write_bytes(gzip.compress(f"time,sensor,value\n{rows}".encode(), 1))


@pytest.mark.parametrize("name", ["a.h5", "a.parquet", "a.tdms", "long.csv.gz"])
def test_streamed_formats_stay_on_disk(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "LONG_BYTES", 0)
    save_long(tmp_path / name)
    recording = jb.read(tmp_path / name, stream=True)
    assert all(isinstance(channel, StoredChannel) for channel in recording.channels.values())
    assert_recording(recording, {"a": LONG[:, 0], "b": LONG[:, 1]}, 8000)
    np.testing.assert_array_equal(recording.channels["b"][32_000:33_000], LONG[32_000:33_000, 1])


def test_part_of_a_long_tdms_chunk_is_read_alone_and_scaled(tmp_path, monkeypatch):
    monkeypatch.setattr(tdms_chunks, "LONG_CHUNK", EXCERPT)
    counts = (8 * LONG[:, 1]).astype(np.int16)
    scale = {"NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Linear"}
    scale |= {"NI_Scale[0]_Linear_Slope": 0.125, "NI_Scale[0]_Linear_Y_Intercept": 0.0}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for rows in (slice(100), slice(100, None)):
            channels = [("a", LONG[rows, 0], {}), ("b", counts[rows], scale)]
            writer.write_segment([nptdms.ChannelObject("rig", *channel) for channel in channels])
    recording = jb.read(tmp_path / "a.tdms", stream=True)
    assert_recording(recording, {"a": LONG[:, 0], "b": LONG[:, 1]}, None)
    tracemalloc.start()
    part = recording.channels["a"][90:110]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(part, LONG[90:110, 0])
    assert peak < len(LONG)


def test_a_wav_s_metadata_after_its_samples_is_no_signal(tmp_path, caplog):
    soundfile.write(tmp_path / "a.wav", A / 4, 8000, "DOUBLE")
    with (tmp_path / "a.wav").open("ab") as file:
        file.write(struct.pack("<4sI", b"LIST", 2000) + bytes(2000))
    assert_recording(jb.read(tmp_path / "a.wav"), {"1": A / 4}, 8000)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "content", "called"),
    [
        ("a.mf4", b"MDF     4.10    " + bytes(99), "an ASAM MDF file"),
        ("a.wav", b"ID3\4" + bytes(99), "an MP3 file"),
        ("a.csv.bz2", bz2.compress(b"1\n2\n"), "compressed with bzip2"),
        ("a.npy", pickle.dumps([1.0]), "a Python pickle"),
        ("a.dxd", np.random.default_rng(0).bytes(999), "a binary .dxd file of an unknown kind"),
        ("a.xml", b"<?xml version='1.0'?>\n<signal/>", "an XML or HTML file"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(999), "an Office document"),
        ("a.zip", None, "a ZIP archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, called):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "1\n2\n")
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"is {called}.*; that format is not read, so "):
        jb.read(tmp_path / name)


def test_parquet_s_rate_may_be_in_written_times_or_in_json(tmp_path):
    times = [f"2024-03-07 10:00:{time:09.6f}" for time in TIMES]
    for table in (pa.table({"when": times, "a": A}), pa.table({"a": A}, metadata={"rig": '{"fs": 8000}'})):
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
        assert_recording(jb.read(tmp_path / "a.parquet"), {"a": A}, 8000)
