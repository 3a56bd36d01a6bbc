"""Generated files in the shapes that instruments write."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.errors import DataError

FOLDER = Path(__file__).parent / "instruments"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
REFUSED = {"times_only.csv": "has no signal", "thousands_in_quotes.csv": "thousands separator"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in REFUSED])
def test_channels_and_rate(name, stream):
    expected, recording = EXPECTED[name], jb.read(FOLDER / name, stream=stream)
    assert recording.sample_rate == expected["sample_rate"]
    assert expected.get("names_free") or list(recording.channels) == list(expected["channels"])
    for samples, facts in zip(recording.channels.values(), expected["channels"].values(), strict=True):
        assert {"samples": len(samples), "rms": np.sqrt(np.mean(samples**2))} == pytest.approx(
            facts, rel=1e-5
        )


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    with pytest.raises(DataError, match=REFUSED[name]):
        jb.read(FOLDER / name)


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("phone_one_late_sample.csv", "late or lost at row 122"),
        ("signal_beside_string_v7.mat", "MATLAB objects"),
        ("wav_sizes_never_written.wav", "read the 2000 samples that are there"),
        ("tdms_slower_channel.tdms", "left out 'accel'"),
    ],
)
def test_notices(caplog, name, notice):
    jb.read(FOLDER / name)
    assert caplog.text.count(notice) == 1


def segments(*, pause=0.0, x_column=True, by_time=False, delta="3.906250E-05"):
    """Three segments of 100 samples at 25.6 kHz. `by_time` starts X anew in each of them."""
    text = "LabVIEW Measurement\t\n***End_of_Header***\t\n"
    for segment in range(3):
        start = segment * 100 / 25_600 + pause * (segment == 2)
        x0 = 0 if by_time else start
        text += f"\t\nChannels\t1\t\nTime\t10:00:{10 + start * by_time:.9f}\t\n"
        text += f"X0\t{x0:.12E}\t\nDelta_X\t{delta}\t\n"
        text += "***End_of_Header***\t\t\nX_Value\ta\tComment\n"
        for row in range(100):
            text += f"{x0 + row / 25_600:.6f}" * x_column + f"\t{np.sin(100 * segment + row):.6f}\n"
    return text


@pytest.mark.parametrize("x_column", [True, False])
@pytest.mark.parametrize("by_time", [True, False])
def test_lvm_segments_are_joined_unless_they_pause(tmp_path, monkeypatch, x_column, by_time):
    path = tmp_path / "a.lvm"
    path.write_text(segments(x_column=x_column, by_time=by_time, delta="0.000039"))
    recording = jb.read(path)
    assert recording.sample_rate == 25_600
    np.testing.assert_allclose(recording.channels["a"], np.sin(np.arange(300)), atol=1e-6)

    path.write_text(segments(x_column=x_column, by_time=by_time, pause=0.5))
    with pytest.raises(DataError, match=r"has a gap at row 224.* --rows 224:"):
        jb.read(path)
    for block in range(700, 2400, 41):  # a block of text may end anywhere in a header
        monkeypatch.setattr("jaxbearing.data.readers.text.BLOCK", block)
        last = jb.read(path, rows=(224, None))
        assert last.sample_rate == 25_600
        np.testing.assert_allclose(last.channels["a"], np.sin(np.arange(200, 300)), atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("X_Value\ta", "X_Value\tb", "segment with other channels"),
        ("Channels\t1", "X_Dimension\tFrequency", "spectrum"),
    ],
)
def test_lvm_files_that_are_no_single_waveform(tmp_path, old, new, message):
    (tmp_path / "a.lvm").write_text(segments().replace(old, new, 1))
    with pytest.raises(DataError, match=message):
        jb.read(tmp_path / "a.lvm")
