import gzip
import io
from itertools import zip_longest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.data.readers import text
from jaxbearing.data.readers.table import Table
from jaxbearing.errors import DataError

RATE = 12_000
SIGNALS = np.random.default_rng(0).normal(size=(300, 2)).round(5)
TIMES = np.arange(300) / RATE


def rows(*columns, separator=",", fmt="%.7f"):
    body = io.StringIO()
    np.savetxt(body, np.column_stack(columns), fmt=fmt, delimiter=separator)
    return body.getvalue()


def commas(body):
    return body.replace(".", ",")


def with_row(content, row, replacement):
    lines = content.splitlines(keepends=True)
    lines[row - 1] = replacement
    return "".join(lines)


def without_rows(content, first, count):
    lines = content.splitlines(keepends=True)
    return "".join(lines[: first - 1] + lines[first - 1 + count :])


BODY = rows(TIMES, SIGNALS)
CLEAN = "time,a,b\n" + BODY
COLUMN = rows(SIGNALS[:, 0])
COUNT = np.arange(300)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "signal.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jb.read(path, **options)

    return read


def assert_signals(recording, names, rate):
    assert list(recording.channels) == list(names)
    assert recording.sample_rate == rate
    np.testing.assert_array_equal(
        np.column_stack(list(recording.channels.values())), SIGNALS[:, : len(names)]
    )


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": commas(CLEAN.replace(",", ";")),
    "spaces and decimal commas": commas(CLEAN.replace(",", " ")),
    "aligned": "  time (s)   a   b\n" + rows(TIMES, SIGNALS, separator="", fmt="%14.7f"),
    "quoted decimal commas": "time,a,b\n"
    + commas(rows(TIMES, SIGNALS, separator="|", fmt='"%.7f"')).replace("|", ","),
    "comma and space": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "titles": 'Pump 3,,\n"Rig 2, 2024"\nOperator,Bob,night\nGain,10\n2024\n\n' + CLEAN,
    "numeric metadata": "fs,rpm,gain\n12000,1797,1\n" + CLEAN,
    "units row": "time,a,b\nms,g,m/s²\n" + rows(TIMES * 1e3, SIGNALS),
    "windows code page": ("time,a,b\nµs,g,m/s²\n" + rows(TIMES * 1e6, SIGNALS)).encode("cp1252"),
    "unusual units": "time,a,b\nsec,kgf,mil\n" + BODY,
    "unit in name": "Zeit [ms],a,b\n" + rows(TIMES * 1e3, SIGNALS),
    "unit as suffix": "elapsed_us,a,b\n" + rows((TIMES * 1e6).round(), SIGNALS),
    "savetxt header": "# time,a,b\n" + BODY,
    "blank rows": with_row(CLEAN, 1, "\ntime,a,b\n,,\n \n").replace("\n0.0100000", "\n\n,,\n0.0100000")
    + ",,\n\n",
    "footer": CLEAN + "End of data\n",
    "pandas index": ",time,a,b\n" + rows(COUNT, TIMES, SIGNALS, fmt=["%d", "%.7f", "%.5f", "%.5f"]),
    "time last": "a,b,t\n" + rows(SIGNALS, TIMES),
    "unknown name for time": "x,a,b\n" + BODY,
    "a time for each channel": "time,a,time,b\n" + rows(TIMES, SIGNALS[:, 0], TIMES, SIGNALS[:, 1]),
    "label column": "time,a,b,label\n" + BODY.replace("\n", ",inner race\n"),
    "scalar in first row": with_row("time,a,b,load\n" + BODY, 2, BODY.splitlines()[0] + ",400\n"),
    "rate column": "fs,a,b\n" + rows(np.full(300, RATE), SIGNALS),
    "epoch": "timestamp,a,b\n" + rows(TIMES + 1.7e9, SIGNALS),
    "clock past midnight": "when,a,b\n"
    + "".join(
        f"{np.datetime64('2024-01-01T23:59:59.990000') + np.timedelta64(round(time * 1e6), 'us')},{a},{b}\n"
        for time, (a, b) in zip(TIMES, SIGNALS, strict=True)
    ),
    "settings to the right": with_row(
        "a,b\n" + rows(SIGNALS), 3, rows(SIGNALS[1:2]).strip() + ",,Sample rate,12,kHz\n"
    ),
    "settings beside the header": "a,b,,fs,12000\n" + rows(SIGNALS),
    "settings to the left": ",,,a,b\n"
    + "".join(
        f"{setting},,{line}\n"
        for setting, line in zip_longest(
            ["Points,300", "Sample Interval,8.333333e-5", "Source,CH1"], rows(SIGNALS).split(), fillvalue=","
        )
    ),
    "settings in the table's columns": "Name,a,b\nGain,10,10\nSampleRate,12000,12000\n"
    + "".join(f",{line}\n" for line in rows(SIGNALS).split()),
    "unit of a display": "Horizontal Units,ms\nSample Interval,8.333333e-5\n" + CLEAN,
    "settings under their names": "Gain,Sampling rate\n10,12000\n\na,b\n" + rows(SIGNALS),
    "step in the axis's unit": "X Unit,ms\nXINCR,0.08333333\n\na,b\n" + rows(SIGNALS),
    "thousands point above decimal commas": "fs = 12.000 Hz\na;b\n" + commas(rows(SIGNALS, separator=";")),
    "unix microseconds": "timestamp,a,b\n" + rows((TIMES * 1e6).round() + 1.7e15, SIGNALS),
    "utf-16 without its mark": ("Pump 3, drive end\n" + CLEAN).encode("utf-16-le"),
    "many settings in columns": "Name,a,b\nGain,1,1\nOffset,0,0\nRange,10,10\nScale,2,2\n" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "labview": "LabVIEW Measurement\t\nChannels\t2\t\nSamples\t300\t300\nDelta_X\t0.000083\t0.000083\n"
    "***End_of_Header***\t\t\nX_Value\ta\tb\tComment\n" + BODY.replace(",", "\t"),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
@pytest.mark.parametrize("arrow", [True, False])
def test_ordinary_forms_give_the_clean_result_by_either_parser(read, form, arrow, monkeypatch):
    if not arrow:
        monkeypatch.setattr(Table, "_parse_regular", lambda *_: None)
    assert_signals(read(SAME_AS_CLEAN[form]), "ab", RATE)


@pytest.mark.parametrize(
    ("content", "names", "rate"),
    [
        (COLUMN, "1", None),
        (commas(COLUMN), "1", None),
        ("a\n" + commas(COLUMN), "a", None),
        ("a\ng\n" + COLUMN, "a", None),
        (COLUMN.replace("\n", ",") + "\n", "1", None),
        (rows(SIGNALS), "12", None),
        (BODY, "23", RATE),
        (rows(COUNT, SIGNALS), "23", None),
        ("0,1\n" + rows(SIGNALS), "01", None),
        (",0,1\n" + rows(COUNT, SIGNALS, fmt=["%d", "%.5f", "%.5f"]), "01", None),
        ("sample,a,b\n" + rows(COUNT % 256, SIGNALS), "ab", None),
        ("time,a,b\n" + rows(TIMES * 1e3, SIGNALS), "ab", None),  # 12 Hz would be a guess
        ("time,a,b\n" + rows(np.zeros(300), SIGNALS), "ab", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_names_and_rates_that_the_file_leaves_out(read, content, names, rate):
    assert_signals(read(content), names, rate)


@pytest.mark.parametrize(
    "line",
    [
        "Sample rate: 25600",
        "Sample Rate,25600,25600",
        "# fs=25600, gain=2",
        "# gain=2, fs=25600",
        "Sampling frequency (kHz);25,6",
        '"Sample rate","25,600"',
        "Sample rate: 25,600 Hz",
        "Pump 3 sampleRate 25.6 kHz",
        "Sample rate: 25 600 Hz",
        "Sample rate: 25'600",
        "Sample rate (kS/s): 25.6",
        "Sample rate,kHz,25.6",
        "Abtastrate [1/s];25600",
        "Fréquence d'échantillonnage : 25600 Hz",
        "dt = 3.90625e-5",
        "Sample interval [us]:\t39.0625",
    ],
)
@pytest.mark.parametrize("table", ["a,b\n" + rows(SIGNALS), COLUMN], ids=["table", "column"])
def test_rate_in_metadata(read, line, table):
    recording = read(f"{line}\n{table}")
    assert recording.sample_rate == 25_600
    np.testing.assert_array_equal(next(iter(recording.channels.values())), SIGNALS[:, 0])


@pytest.mark.parametrize(("step", "rate"), [("8.333e-5", 12_000), ("0.000025", 40_000), ("0.000083", None)])
def test_a_rounded_step_gives_a_rate_only_if_close(read, step, rate):
    assert read(f"dt: {step}\n{COLUMN}").sample_rate == rate


def test_a_rounded_step_yields_to_the_time_column(read):
    assert read("Delta_X,0.000020\n\ntime,a,b\n" + rows(COUNT / 51_200, SIGNALS)).sample_rate == 51_200


@pytest.mark.parametrize(
    ("line", "rate"),
    [("Increment: 4e-5", 25_000), ("Interval = 0.5 ms", 2000), ("Interval: 10 s", None), ("Ts: 1.7e9", None)],
)
def test_a_vague_name_states_a_step_only_if_the_rate_is_plausible(read, line, rate):
    assert read(f"{line}\n{COLUMN}").sample_rate == rate


def test_a_thousands_point_above_whole_numbers_gives_no_rate(read, caplog):
    assert read("Sample rate: 12.800 Hz\na\n5\n-3\n4\n").sample_rate is None
    assert "'12.800' may be in thousands" in caplog.text


def test_rates_must_agree(read):
    assert read(CLEAN, sample_rate=12_010).sample_rate == 12_010
    assert read("time,a,b\n" + rows(TIMES * 1e3, SIGNALS), sample_rate=RATE).sample_rate == RATE
    with pytest.raises(DataError, match=r"12020 Hz by the rate given but 12000 Hz by its column 'time'"):
        read(CLEAN, sample_rate=12_020)
    with pytest.raises(DataError, match=r"48000 Hz by its 'fs' but 12000 Hz"):
        read("fs: 48000\n" + CLEAN)


@settings(max_examples=60)
@given(
    rate=st.sampled_from([1000, 5000, 10_000, 12_000, 20_480, 25_600, 48_828, 50_000, 64_000]),
    fmt=st.sampled_from(["%.4f", "%.5f", "%.6f", "%g", "%.18e"]),
    start=st.sampled_from([0, -0.1, 9.9]),
    dtype=st.sampled_from([np.float32, np.float64]),
    lost=st.integers(100, 3900),
)
def test_rounded_times_give_the_rate_and_still_show_a_gap(tmp_path_factory, rate, fmt, start, dtype, lost):
    path = tmp_path_factory.getbasetemp() / "rounded.csv"
    lines = [
        f"{fmt % time},{n % 7 - 3.5}\n"
        for n, time in enumerate((start + np.arange(4000) / rate).astype(dtype))
    ]
    path.write_text("".join(["time,a\n", *lines]))
    assert jb.read(path).sample_rate == pytest.approx(rate, rel=1e-3)
    size = 3 if fmt in ("%.6f", "%.18e") else 12  # coarser rounding can hide a short pause
    path.write_text("".join(["time,a\n", *lines[:lost], *lines[lost + size :]]))
    with pytest.raises(DataError, match="has a gap"):
        jb.read(path)


def test_whole_seconds_give_the_rate(read):
    assert read("time,a\n" + rows(np.arange(300, 9000) // 2000, np.sin(np.arange(8700)))).sample_rate == 2000


REFUSED = {
    "row 50, column 'a': 'NaN' is a missing value": with_row(CLEAN, 50, "0.004,NaN,1\n"),
    "row 2, column 'b' is empty": with_row(CLEAN, 2, "0,1,\n"),
    "row 301, column 'b' is empty": with_row(CLEAN, 301, "0.0249167,1"),
    "row 7, column '1' is empty": with_row(COLUMN, 7, '""\n'),
    "row 1, column '1': '#DIV/0!'": with_row(COLUMN, 1, "#DIV/0!\n"),
    "row 1, column '1': '0.125 g' is not a plain number": with_row(COLUMN, 1, "0.125 g\n"),
    "row 2 is 'about 3,4'": "a,b\nabout 3,4\n" + rows(SIGNALS),
    "row 3 is 'OVERLOAD'": with_row(COLUMN, 3, "OVERLOAD\n"),
    "row 302 is 'time,a,b'": CLEAN + CLEAN,
    "row 9 has 4 cells": with_row(CLEAN, 9, "0.0005833,1,2,3\n"),
    "column 'time' has a gap at row 100": without_rows(CLEAN, 100, 3),
    "column '1' has a gap at row 100": without_rows(BODY, 100, 3),
    "column 'index' has a gap at row 9": without_rows("index,a,b\n" + rows(COUNT, SIGNALS), 9, 3),
    "runs backwards at row 302": CLEAN + BODY,
    "runs backwards at row 3": "time,a,b\n" + rows(TIMES[::-1], SIGNALS),
    "changes pace": "time,a,b\n" + rows(TIMES * (1 + TIMES * 4), SIGNALS),
    "this is a spectrum": "Frequency (Hz),a,b\n" + rows(COUNT * 0.5, SIGNALS),
    "a decimal comma or two whole numbers": "512,498\n510,503\n515,490\n",
    "commas both in and between numbers": commas(rows(SIGNALS)),
    "thousands separator": 'a,b\n"1,234",5\n987,6\n"-2,100",3\n',
    "'32,893' may have a decimal mark": 't,a\n0.001,"32,893"\n0.002,"32,101"\n',
    "'32.893' may have a decimal mark": "t;a\n0,001;32.893\n0,002;32.101\n",
    "'9,812' may have a decimal mark": 'a\n"9,812"\n"9,790"\n"9,801"\n',
    "row 1202, column 'b': '1,024'": "a\tb\n" + "0.5\t7\n0.25\t9\n" * 600 + "0.5\t1,024\n",
    "its 'Horizontal Units' is 'Hz', so this is a spectrum": "Horizontal Units: Hz\n" + COLUMN,
    "'Frequency' is a frequency": "Frequency,a,b\n" + rows(COUNT * 0.5, SIGNALS),
    "is a JSON file": '{"signal": [' + COLUMN.replace("\n", ", ")[:90] + "0]}",
    "is a gzipped file other than text": gzip.compress(bytes(range(256)) * 9),
    "has no signal, only the time": "time\n" + rows(TIMES),
    "over the limit of 256 channels": rows(SIGNALS[:, :1] * np.ones(300)),
    "no table of plain numbers": "time,a,b\n",
    "has no table of plain numbers": "Accelerometer,Acoustic,Speed,Load,Temperature Difference\n",
    f"column '{'x' * 200}': 'NaN'": "x" * 40_000 + ",b\n1.5,2\n1.2,3\nNaN,4\n",
    "is empty; save": "",
    "is a binary .dat file of an unknown kind; that format is not read": bytes(range(256)) + bytes(100),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(read, message):
    with pytest.raises(DataError, match=r"^\S+signal.dat: [^\n]+$") as error:
        read(REFUSED[message])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n512,498\n510,503\n", {"a": [512, 510], "b": [498, 503]}),
        ("a\n9,81\n9,79\n", {"a": [9.81, 9.79]}),
        ("9,81\n9,07\n", {"1": [9.81, 9.07]}),
        ("5,7\n4,-3\n6,2\n", {"1": [5, 4, 6], "2": [7, -3, 2]}),
        ("a\n1000000000.001\n1000000000.002\n", {"a": [1000000000.001, 1000000000.002]}),
        ("rpm,id,a\n1797,7,0.5\n1798,7,0.2\n", {"a": [0.5, 0.2], "rpm": [1797, 1798], "id": [7, 7]}),
    ],
)
def test_small_tables(read, content, expected):
    assert [(name, list(values)) for name, values in read(content).channels.items()] == list(expected.items())


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (COLUMN.replace("\n", "\n\n", 1), "row 2 has no value"),
        (COLUMN + "End\n", "the numbers end before row 301"),
        ("1a,b\n" + COLUMN.replace("\n", ",\n"), "column 'b' is empty from row 2"),
    ],
    ids=["blank", "footer", "column"],
)
def test_what_is_passed_over_is_named(read, caplog, content, notice):
    np.testing.assert_array_equal(*read(content).channels.values(), SIGNALS[:, 0])
    assert notice in caplog.text


def test_rows_are_counted_across_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1000)
    assert_signals(read(SAME_AS_CLEAN["blank rows"]), "ab", RATE)
    with pytest.raises(DataError, match="row 252, column 'a' is empty"):
        read("\n\n" + with_row(CLEAN, 250, "0.0206667,,1\n"))


@settings(max_examples=150)
@given(
    form=st.sampled_from([form for form in SAME_AS_CLEAN.values() if isinstance(form, str)]),
    edits=st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 40), st.text('0.,;-e:"# \t\nx', max_size=4))
    ),
)
def test_damaged_text_is_read_or_refused_for_a_reason(tmp_path_factory, form, edits):
    content = form[:400]
    for at, length, inserted in edits:
        content = content[:at] + inserted + content[at + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content.encode())
    try:
        assert all(np.isfinite(samples).all() for samples in jb.read(path).channels.values())
    except DataError as error:
        assert error.__cause__ is None


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r\r\n", "\n# a note\n", '\n""\n'])
def test_empty_rows_may_follow_a_header_of_column_numbers(tmp_path, gap):
    rows = [",0,1", *(f"{row},{(-1) ** row * 0.5},{row % 3 - 0.25}" for row in range(30))]
    (tmp_path / "a.csv").write_bytes(gap.join(rows).encode())
    channels = jb.read(tmp_path / "a.csv").channels
    assert {name: x[:2].tolist() for name, x in channels.items()} == {"0": [0.5, -0.5], "1": [-0.25, 0.75]}


@pytest.mark.parametrize(
    ("line", "mark", "rate"),
    [
        ("Sample rate: 102,400 Hz", ".", 102_400),
        ("Sample rate: 1,000,000 Hz", ".", 1e6),
        ("Sample rate: 1MS/s", ".", 1e6),
        ("Sample rate: 102 400 Hz", ",", 102_400),
        ("Sample rate: 1.000.000 Hz", ",", 1e6),
        ("Sample rate: 500,000 Hz", ",", 500),
        ("Sample rate (kHz);25,600", ",", 25_600),
        ("Sample interval: 12,500 µs", ",", 80_000),
    ],
)
def test_a_setting_is_read_by_the_table_s_decimal_mark(read, line, mark, rate):
    table = rows(SIGNALS, separator=";").replace(".", mark)
    assert_signals(read(f"{line}\na;b\n{table}".encode("cp1252")), "ab", rate)
