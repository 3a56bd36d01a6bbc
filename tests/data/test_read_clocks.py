"""Time columns as loggers write them: split, jittering, wandering, or with a sample lost."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.data.readers import timing
from jaxbearing.errors import ArgumentError, DataError

SIGNAL = np.random.default_rng(0).normal(size=2000).round(4)
EVEN = np.arange(2000.0)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("clocks") / "a.csv"

    def read(*clock, header="time,a", **options):
        lines = (",".join(map(str, row)) for row in zip(*clock, SIGNAL, strict=False))
        path.write_text("\n".join([header, *lines]))
        return jb.read(path, **options)

    return read


def assert_only_the_signal(recording, rate):
    (samples,) = recording.channels.values()
    np.testing.assert_array_equal(samples, SIGNAL[: len(samples)])
    assert recording.sample_rate == pytest.approx(rate, rel=1e-3)


@settings(max_examples=80)
@given(
    start=st.sampled_from([0, 0.95, 59.96, 3599.97, 8 * 3600 + 0.4, 86_399.95]),
    rate=st.sampled_from([500, 12_000, 25_600]),
    form=st.sampled_from(
        ["h m s us", "date h m s ns", "named", "unix", "time of day", "h m s", "fraction", "letters"]
    ),
)
def test_a_split_clock_is_one_time_column(read, start, rate, form):
    seconds, nanoseconds = np.divmod(np.round((start + EVEN / rate) * 1e9).astype(int), 10**9)
    hms = [seconds // 3600 % 24, seconds // 60 % 60, seconds % 60]
    date = [0 * seconds + 2024, 0 * seconds + 3, 7 + seconds // 86_400]
    header, clock = {
        "h m s us": ("", [*hms, nanoseconds // 1000]),
        "date h m s ns": ("", [*date, *hms, nanoseconds]),
        "named": ("Minute,Second,Microsecond,a", [*hms[1:], nanoseconds // 1000]),
        "unix": ("stamp.secs,stamp.nsecs,a", [seconds + 1_700_000_000, nanoseconds]),
        "time of day": (
            "Time,us,a",
            [[f"{h:02}:{m:02}:{s:02}" for h, m, s in zip(*hms, strict=True)], nanoseconds // 1000],
        ),
        "fraction": ("", [*hms, nanoseconds / 1e9]),
        "letters": ("h,m,s,us,a", [*hms, nanoseconds // 1000]),
        "h m s": ("", [*hms[:2], (hms[2] + nanoseconds / 1e9).round(7)]),
    }[form]
    assert_only_the_signal(read(*clock, header=header), rate)


def test_constants_beside_an_index_give_no_rate(read):
    assert read(*np.ones((3, 900), int), range(900), header="").sample_rate is None


def test_a_pause_in_a_split_clock_is_refused(read):
    seconds, microseconds = np.divmod(np.r_[0:1000, 11_000:12_000] * 1000, 10**6)
    with pytest.raises(DataError, match="has a gap at row 1002"):
        read(0 * seconds + 9, 0 * seconds + 39, seconds, microseconds, header="")


@given(seed=st.integers(0, 1000), jitter=st.floats(0, 0.45), wander=st.floats(0, 8))
def test_jitter_and_wander_lose_no_sample(read, seed, jitter, wander):
    noise = np.random.default_rng(seed).uniform(-jitter, jitter, 2000)
    recording = read((EVEN + noise + wander * np.sin(EVEN / 80)) / 400)
    np.testing.assert_array_equal(recording.channels["a"], SIGNAL)
    assert recording.sample_rate == pytest.approx(400, rel=5e-3)


@pytest.mark.parametrize(
    "stamps",
    [
        np.delete(np.arange(2001), 700),
        np.delete(np.arange(2002), [700, 701]),
        EVEN + 0.9 * (EVEN >= 700),
        EVEN + 0.9 * (EVEN == 700),
        EVEN + np.where(EVEN >= 700, np.maximum(0, 5 - 0.9 * (EVEN - 700)), 0),
    ],
    ids=["lost", "two lost", "late for good", "late once", "catching up"],
)
def test_a_rare_late_or_lost_sample_is_named(read, caplog, stamps):
    assert_only_the_signal(read(stamps / 400), 400)
    assert "late or lost at row 702; " in caplog.text


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (np.delete(np.arange(2300), np.s_[::10]), "one of too many"),
        (np.delete(np.arange(2003), [700, 701, 702]), "has a gap at row 702"),
        (np.insert(EVEN, 700, 699), "stands still or runs backwards at row 702"),
        (np.r_[EVEN[:1000], 1000 + 1.2 * EVEN[:1000]], "changes pace"),
    ],
    ids=["often", "pause", "repeated row", "two rates"],
)
@pytest.mark.parametrize("jitter", [0, 0.1])
def test_what_is_not_one_stretch_is_refused(read, stamps, message, jitter):
    with pytest.raises(DataError, match=message):
        read((stamps + jitter * np.sin(stamps**2)) / 400)


@pytest.mark.parametrize("row", [498, 499, 500, 501])
def test_a_pause_between_two_blocks_of_stamps_is_found(read, monkeypatch, row):
    monkeypatch.setattr(timing, "STAMPS_AT_ONCE", 500)
    with pytest.raises(DataError, match=f"has a gap at row {row + 2}"):
        read((EVEN + 9 * (row <= EVEN)) / 400)


def test_the_rows_that_a_refusal_offers_can_be_read(read):
    stamps = (EVEN + 500 * (EVEN >= 700)) / 400
    with pytest.raises(DataError, match="--rows :701 or --rows 702:"):
        read(stamps)
    np.testing.assert_array_equal(read(stamps, rows=(None, 701)).channels["a"], SIGNAL[:700])
    np.testing.assert_array_equal(read(stamps, rows=(702, None)).channels["a"], SIGNAL[700:])
    with pytest.raises(DataError, match="no samples in those rows"):
        read(stamps, rows=(5000, None))
    for rows in ((9, 3), (0, 5), "1:5"):
        with pytest.raises(ArgumentError, match="the rows must be"):
            read(stamps, rows=rows)


@pytest.mark.parametrize(
    ("first", "step", "rate"),
    [(1.7e9, 0.02, 50), (17 * 10**11, 1, 1000), (17 * 10**17, 39_062.5, 25_600), (2 * 10**9, 250, None)],
    ids=["s", "ms", "ns", "microseconds since a reset"],
)
def test_unix_times_tell_their_unit(read, first, step, rate):
    stamps = [first + (n * step if step < 1 else round(n * step)) for n in range(2000)]
    assert read(stamps, header="timestamp,a").sample_rate == rate


@pytest.mark.parametrize("size", [5, 32])
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_a_packet_s_samples_may_share_their_stamp(read, size, jitter):
    packets = (EVEN + 3) // size
    stamps = 1.7e9 + (packets + jitter * np.sin(packets**2)) * size / 1600
    assert_only_the_signal(read(stamps.round(6)), 1600)


def test_packets_of_any_size_may_be_stamped_as_they_arrive(read):
    ends = np.cumsum(np.random.default_rng(0).integers(8, 14, 250))
    assert_only_the_signal(read(ends[np.searchsorted(ends, EVEN, side="right")] / 833), 833)


@pytest.mark.parametrize(
    "stamps", [(EVEN // 25 + (EVEN >= 700)) * 0.025, 1.7e9 + EVEN // 350 * 600], ids=["lost", "snapshots"]
)
def test_a_pause_between_packets_is_refused(read, stamps):
    with pytest.raises(DataError, match=r"has a gap at row (702|352)"):
        read(stamps.round(6))


COUNT = np.arange(2000)
SECOND, TICK = np.divmod(COUNT + 59_000, 2000)
OTHER_CLOCKS = {
    "h m s ms us": ("", [0 * TICK + 9, 0 * TICK + 39, SECOND, TICK // 2, TICK % 2 * 500], 2000),
    "m s us": ("", [0 * TICK + 39, SECOND, TICK * 500], 2000),
    "second and sample": ("time,sample,a", [1_700_000_000 + COUNT // 400, COUNT % 400], 400),
    "packet counter": ("time,packet,a", [COUNT / 1000, COUNT // 20 % 16], 1000),
    "unnamed packet counter": ("time,p,a", [COUNT / 1000, COUNT // 20], 1000),
    "counter of five bits": ("time,c,a", [COUNT / 1000, COUNT % 32], 1000),
    "timer that overflows": ("micros,a", [(COUNT * 1000 - 500_000) % 2**32], 1000),
    "colon before ms": ("time,a", [[f"10:00:{n // 1000:02}:{n % 1000}" for n in COUNT]], 1000),
    "duration": ("time,a", [[f"0 days 00:00:{n / 500:06.3f}" for n in COUNT]], 500),
    "unit before a legend": ("Time (ms) - Plot 0,a", [COUNT / 250], 250_000),
}


@pytest.mark.parametrize("form", OTHER_CLOCKS)
def test_no_clock_or_counter_is_a_signal(read, form):
    header, clock, rate = OTHER_CLOCKS[form]
    assert_only_the_signal(read(*clock, header=header), rate)


@pytest.mark.parametrize(("unit", "step"), [("1e-3 s", 0.002), ("10^-6 s", 2)])
def test_a_power_of_ten_before_the_second_scales_the_times(tmp_path, unit, step):
    rows = "".join(f"{row * step:g},{np.sin(row):.3f}\n" for row in range(50))
    (tmp_path / "a.csv").write_text(f"Time [{unit}],x\n{rows}")
    assert jb.read(tmp_path / "a.csv").sample_rate == pytest.approx(500_000)
