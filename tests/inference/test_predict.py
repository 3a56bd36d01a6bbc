import tracemalloc
from dataclasses import dataclass, replace

import jax
import nptdms
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.data import stretches
from jaxbearing.data.readers import text
from jaxbearing.data.readers.stored import EXCERPT, StoredChannel
from jaxbearing.data.windows import Windows, conform
from jaxbearing.errors import DataError
from tests.toy import Toy, tones

LABELS = ("inner", "outer")
NOISE = np.random.default_rng(0).normal(size=(3 * EXCERPT + 5, 2)).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Wide(Toy):
    window: int = 512
    hop: int = 512

    def features(self, windows, context):
        return super().features(windows[..., :32], context)


@pytest.fixture(scope="module")
def model():
    return jb.fit(Wide(), tones(LABELS, length=20_000))


def signal(label, length, seed=1):
    return tones(LABELS, length=length, seed=seed)[LABELS.index(label)].channels["x"]


def predict(model, *parts, rate=1000, **options):
    return model.predict(jb.Recording({"x": np.concatenate(parts)}, rate), **options)


def test_the_timeline_follows_the_signal(model):
    got = predict(model, signal("inner", 10_240), np.zeros(5120), signal("outer", 20_480))
    assert (got.label, got.unfamiliar) == ("outer", None)
    assert [period.label for period in got.timeline] == ["inner", "unfamiliar", "outer"]
    assert [period.start for period in got.timeline] == pytest.approx([0, 10.24, 15.36])
    assert [period.end for period in got.timeline] == pytest.approx([10.24, 15.36, 35.84])
    assert np.flatnonzero(~got.window_familiar).tolist() == list(range(20, 30))
    assert list(got.probabilities.values()) == pytest.approx(got.window_probabilities.mean(axis=0))


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.full(5000, 0.1), "silent"),
        (NOISE[:5000, 0], "featureless noise"),
        (9.81 * signal("inner", 5000), "louder"),
        (signal("inner", 5000) / 1000, "quieter"),
        (np.cumsum(NOISE[:5000, 0]) / 10, "another machine"),
    ],
)
def test_a_strange_signal_gets_no_confident_label(model, samples, reason):
    got = predict(model, samples, refuse_silence=False)
    assert (got.label, got.probabilities) == ("unfamiliar", dict.fromkeys(LABELS, 0.5))
    assert reason in got.unfamiliar


def test_silence_is_refused_by_default_and_always_by_a_model_that_cannot_flag(model):
    for subject, options in ((model, {}), (replace(model, familiarity=None), {"refuse_silence": False})):
        with pytest.raises(DataError, match="is silent"):
            predict(subject, np.ones(5000), rate=1234, **options)


class Spare(Wide):
    channel_count = 2
    spares_a_sensor = True


def test_one_sensor_answers_for_a_failed_one(tmp_path, monkeypatch):
    pairs = [replace(r, channels=dict.fromkeys("ab", r.channels["x"])) for r in tones(LABELS, length=20_000)]
    model, live = jb.fit(Spare(), pairs), signal("outer", 5120)
    model.export(tmp_path / "a.jax")
    exported = jax.export.deserialize(bytearray((tmp_path / "a.jax").read_bytes()))
    dead, swamped = 0 * live, live + 10 * live.std() * NOISE[:5120, 0]

    def answer(a, b):
        got = model.predict(jb.Recording({"a": a, "b": b}, 1000), refuse_silence=False)
        return got.unfamiliar is None, got.failed_sensors, got.window_probabilities

    for a, b, expected in [
        (live, live, (True, ())),
        (live, dead, (True, ("b",))),
        (swamped, live, (True, ("a",))),
        (swamped, dead, (False, ())),
        (np.cumsum(NOISE[:5120, 0]) / 10, dead, (False, ())),
        (live, 9.81 * live, (False, ())),
    ]:
        *got, probabilities = answer(a, b)
        assert tuple(got) == expected
        windows = np.stack([a.reshape(-1, 512), b.reshape(-1, 512)], axis=1).astype("f4")
        np.testing.assert_allclose(exported.call(windows), probabilities, atol=5e-3)

    monkeypatch.setattr(Spare, "spares_a_sensor", False)
    model = model.fit_novelty(Windows.cut(pairs, 512, 512))
    assert answer(live, dead)[:2] == (False, ())


def test_one_program_for_each_size_of_batch_serves_every_length(model, caplog):
    for size in backend.batching().predict_windows:
        predict(model, signal("inner", 512 * size * backend.THREADS))
    with jax.log_compiles():
        for windows in (2, 7, 11, 23, 33, 65, 100):
            assert len(predict(model, signal("inner", 512 * windows)).times) == windows
    assert "Compiling" not in caplog.text


@given(
    rate=st.sampled_from([1000, 1000.5, 4000, 1280, 850]),
    length=st.integers(300, 9000),
    window=st.integers(2, 70),
    hop=st.integers(1, 900),
)
def test_stretches_give_the_windows_of_the_whole(rate, length, window, hop):
    recording = jb.Recording({"a": NOISE[:length, 0], "b": NOISE[:length, 1] + 5}, rate)
    whole = Windows.cut([conform(recording, "ba", 1000, window)], window, hop)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches, "STRETCH", 700)
        parts = [*stretches.stretches(recording, "ba", 1000, window, hop, sharp=True)]
    got = np.concatenate([part.samples() for part in parts])
    # Beyond the ends, the filter takes the mean, which is a stretch's own.
    inside = (whole.starts > 64) & (whole.starts + window < length * 1000 / rate - 64)
    np.testing.assert_allclose(got[inside], whole.samples()[inside], atol=1e-5)


def table(rows):
    return "Rig 4\nTime (ms);empty;a\n" + "".join(f"{row / 8};;{row * row % 97}\n" for row in range(rows))


def save_tdms(path):
    with nptdms.TdmsWriter(path) as writer:
        for part in np.array_split(NOISE[:, 0], 7):
            writer.write_segment([nptdms.ChannelObject("rig", "a", part, {"wf_increment": 1 / 8000})])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.wav", lambda path: soundfile.write(path, NOISE / 8, 8000)),
        ("a.flac", lambda path: soundfile.write(path, NOISE / 8, 8000)),
        ("columns.npy", lambda path: np.save(path, NOISE)),
        ("rows.npy", lambda path: np.save(path, NOISE.T)),
        ("timed.npy", lambda path: np.save(path, np.c_[np.arange(len(NOISE)) / 8000, NOISE])),
        ("a.csv", lambda path: path.write_text(table(len(NOISE)))),
        ("a.tdms", save_tdms),
    ],
)
def test_a_streamed_file_reads_as_the_whole(tmp_path, name, save, monkeypatch, caplog):
    monkeypatch.setattr(text, "LONG_BYTES", 0)
    save(tmp_path / name)
    whole, streamed = (jb.read(tmp_path / name, stream=stream) for stream in (False, True))
    assert (list(streamed.channels), streamed.sample_rate) == (list(whole.channels), whole.sample_rate)
    for one, other in zip(streamed.channels.values(), whole.channels.values(), strict=True):
        assert isinstance(one, StoredChannel)
        for rows in (slice(None), slice(5, 9), slice(EXCERPT - 1, 2 * EXCERPT + 7), slice(-3, None)):
            np.testing.assert_array_equal(one[rows], other[rows])
    assert caplog.text.count("is left out") == (2 if name == "a.csv" else 0)  # once for each reading


def test_a_bad_sample_late_in_a_streamed_file_is_named(tmp_path):
    np.save(tmp_path / "a.npy", np.r_[NOISE[:, 0], np.nan])
    with pytest.raises(DataError, match=f"a.npy: sample {len(NOISE) + 1}, column '1' is nan"):
        jb.read(tmp_path / "a.npy", stream=True).channels["1"][-10:]


def test_a_gap_late_in_a_streamed_table_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONG_BYTES", 0)
    (tmp_path / "a.csv").write_text(table(2 * EXCERPT) + "99999;;1\n")
    with pytest.raises(DataError, match=f"has a gap at row {2 * EXCERPT + 3}"):
        jb.read(tmp_path / "a.csv", stream=True).channels["a"][-10:]


def test_memory_does_not_grow_with_a_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH", EXCERPT)
    peaks = []
    for repeats in (16, 98):  # Both end in a stretch of the same length.
        np.save(tmp_path / "a.npy", np.tile(signal("outer", 16_000), repeats))
        tracemalloc.start()
        assert model.predict(jb.read(tmp_path / "a.npy", sample_rate=1000, stream=True)).label == "outer"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < (tmp_path / "a.npy").stat().st_size
