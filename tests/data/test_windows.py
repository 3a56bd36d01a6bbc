import numpy as np
import pytest

from jaxbearing.data.recording import LazyChannels, Recording
from jaxbearing.data.windows import Windows, common_channels, conform, hop_for
from jaxbearing.errors import ArgumentError, DataError


def named(*names):
    return Recording({name: np.zeros(100) for name in names}, 10, source="+".join(names))


def test_a_window_loses_its_mean_even_on_a_large_integer_offset():
    x = 2**30 + np.arange(10)
    windows = Windows.cut([Recording({"a": x, "b": -x})], 4, 3)
    assert windows.starts.tolist() == [0, 3, 6]
    assert windows[1:2].samples().tolist() == [[[-1.5, -0.5, 0.5, 1.5], [1.5, 0.5, -0.5, -1.5]]]


def test_channels_are_matched_by_name_and_a_lone_one_by_itself():
    assert common_channels([named("a", "b", "c"), named("c", "a")], 2) == ("a", "c")
    assert common_channels([named("a"), named("b")], 2) == ("a",)
    assert list(conform(named("b", "a"), ["a", "b"], 10, 5).channels) == ["a", "b"]
    assert list(conform(named("other"), ["a"], 10, 5).channels) == ["a"]
    with pytest.raises(DataError, match="name each sensor alike"):
        common_channels([named("a", "b"), named("c", "d")], 2)


@pytest.mark.parametrize("column", ["Label", "Speed (rpm)", "Temperature", "tacho"])
def test_a_column_that_could_give_the_class_away_is_no_default_channel(column):
    assert common_channels([named("accel", column)] * 2, 2) == ("accel",)


@pytest.mark.parametrize("rate", [48_000, 48_828.125, 11_025])
def test_resampling_keeps_a_tone_and_drops_what_would_alias(rate):
    time = np.arange(round(rate)) / rate
    x = 1000 + np.sin(2 * np.pi * 1000 * time) + (rate > 20_000) * np.sin(2 * np.pi * 9000 * time)
    got = conform(Recording({"x": x}, rate), ["x"], 12_000, 100).channels["x"]
    expected = np.sin(2 * np.pi * 1000 * np.arange(len(got)) / 12_000)
    np.testing.assert_allclose(got[100:-100], expected[100:-100], atol=0.01)


@pytest.mark.parametrize(
    ("channels", "rate", "message"),
    [
        ({"a": np.ones(9), "b": np.ones(9)}, 10, "9 samples at 10 Hz, fewer than one window of 10"),
        ({"a": np.ones(20), "c": np.ones(20)}, 10, r"lacks the channels \['b'\]"),
        ({"a": np.ones(20), "b": np.ones(21)}, 10, "of one length"),
        ({"a": np.ones(20), "b": np.r_[1, 1, np.nan, np.ones(17)]}, 10, "sample 3 of 'b' is not a finite"),
        ({"a": np.ones(20), "b": np.ones(20)}, None, "has no sample rate"),
        ({"a": np.ones(20), "b": np.ones(20)}, 5, "lacks much of the band"),
    ],
)
def test_unfit_recordings_are_refused_by_name(channels, rate, message):
    with pytest.raises(DataError, match=f"^pump.csv.*{message}"):
        conform(Recording(channels, rate, source="pump.csv"), ["a", "b"], 10, 10)


def test_windows_overlap_only_as_much_as_scarce_data_needs():
    recordings = [Recording({"x": np.zeros(1064)})] * 2
    assert [hop_for(recordings, 64, 64, wanted) for wanted in (0, 10, 100, 10_000)] == [64, 64, 20, 4]


def test_lazy_channels_load_once_and_only_when_read():
    loads = []
    channels = LazyChannels(["a"], lambda: loads.append(1) or {"a": np.ones(2), "hidden": np.ones(2)})
    assert (list(channels), "hidden" in channels, loads) == (["a"], False, [])
    assert (channels["a"].sum(), channels["a"].sum(), loads) == (2, 2, [1])


def test_a_recording_refuses_an_impossible_rate():
    with pytest.raises(ArgumentError, match="sample rate must be a positive number, got 0"):
        Recording({}, 0)
