"""Recordings that do not all fit in memory."""

import gc
import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.data import recording
from jaxbearing.data.recording import LazyChannels, Recording, fingerprint
from jaxbearing.data.windows import Windows, conform, hop_for
from jaxbearing.errors import DataError
from jaxbearing.training import table
from tests.toy import Toy, tones
from tests.training.test_loop import weights_of

HUGE = recording.CACHE_BUDGET // 4  # float32 samples


class Loader:
    """Samples that count as a gigabyte each, but take no memory."""

    def __init__(self):
        self.calls, self.given = Counter(), []

    def __call__(self, index):
        self.calls[index] += 1
        self.given.append(weakref.ref(samples := np.broadcast_to(np.float32(index), 2 * HUGE)))
        return {"x": samples}


def crowd_out():
    for index in range(3):
        LazyChannels(["x"], partial(Loader(), index))["x"]


def test_only_the_most_recent_stay_in_memory_however_long_they_are():
    load = Loader()
    recordings = [Recording(LazyChannels(["x"], partial(load, index)), 1) for index in range(10)]
    windows = Windows.cut(recordings, 4, HUGE // 50)
    assert hop_for(recordings, 4, 4, 10) == 4
    for first in range(0, len(windows), 32):
        windows[first : first + 32].samples()
    assert set(load.calls.values()) == {2}  # for the length, and for the windows
    gc.collect()
    assert sum(reference() is not None for reference in load.given) == 3


def test_a_conformed_recording_keeps_its_length_and_digest_and_reads_its_samples_again():
    (eager, *_), loads = tones(), []
    lazy = replace(eager, channels=LazyChannels(["x"], lambda: loads.append(1) or eager.channels))
    expected, got = (conform(each, ["x"], 500, 32) for each in (eager, lazy))
    crowd_out()
    assert Windows.cut([got], 32, 32).fingerprint() == Windows.cut([expected], 32, 32).fingerprint()
    assert len(loads) == 1
    assert np.array_equal(got.channels["x"], expected.channels["x"])
    assert len(loads) == 2


def test_own_files_are_read_again_unless_they_changed(tmp_path, monkeypatch):
    for each in tones():
        (tmp_path / each.label).mkdir()
        np.save(tmp_path / each.label / "x.npy", each.channels["x"])
    monkeypatch.chdir(tmp_path)
    ball, inner, _ = jb.load_dataset("files", source=".", sample_rate=1000)
    monkeypatch.chdir(tmp_path / "ball")
    np.save("x.npy", np.arange(100.0) % 7)
    crowd_out()
    assert np.array_equal(inner.channels["1"], tones()[0].channels["x"])
    with pytest.raises(DataError, match=r"ball/x\.npy has changed or gone"):
        ball.channels["1"]


def test_streamed_data_gives_the_weights_of_data_in_memory(monkeypatch):
    monkeypatch.setattr(table, "RMS_WINDOWS", 100)
    expected = jb.fit(Toy(), tones())
    assert expected.scaling.channel_rms == pytest.approx([np.sqrt(0.5 + 0.09)], rel=0.03)
    monkeypatch.setattr(backend, "table_bytes", lambda device: 0)
    lazy = [replace(r, channels=LazyChannels(["x"], lambda r=r: crowd_out() or r.channels)) for r in tones()]
    assert fingerprint(lazy) == fingerprint(tones())
    assert np.array_equal(weights_of(jb.fit(Toy(), lazy)), weights_of(expected))
