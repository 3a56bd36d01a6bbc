"""The verdict on simulated signals."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from experiments.diagnosis_check import healthy_machine, simulated_faults, tally
from jaxbearing import Geometry, JaxbearingError, Recording, diagnose, read, simulate
from jaxbearing.bearings import CATALOGUE, FAULT_TYPES
from jaxbearing.diagnosis import verdict

RATE = 8000
TIME = np.arange(3 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
OUTER = CATALOGUE["6205"].orders.outer
FAULTY = simulate("outer", sample_rate=RATE, duration=3).channels["vibration"]


def judged(x, rpm=1800, bearing="6205", rate=RATE, name="x"):
    return diagnose(Recording({name: x}, rate), rpm=rpm, bearing=bearing)[name]


def tone(hz):
    return np.sin(2 * np.pi * hz * TIME)


def strikes(cycles):
    force = 100 * np.diff(np.floor(cycles), prepend=0)
    return signal.lfilter(*signal.iirpeak(0.3, 10, fs=1), force)


def test_simulated_faults_are_named_with_the_rpm_6_percent_off():
    rows = tally(simulated_faults([0, 1]))
    assert len(rows) == 4
    assert all(counts == {"right": 4} for counts in rows.values())


def test_simulated_healthy_machines_raise_no_alarm():
    counts = tally(("healthy", healthy_machine(seed)) for seed in range(30))["healthy"]
    assert counts["wrong"] == 0
    assert counts["right"] > 24


def test_the_evidence_has_harmonics_sidebands_and_the_measured_speed():
    result = diagnose(simulate("inner", rpm=1500), rpm=1530)["vibration"]
    family = result.evidence["inner"]
    assert result.measured_rpm == pytest.approx(1500, rel=1e-3)
    assert family.expected_hz == pytest.approx(5.4152 * 25, rel=1e-3)
    for line in family.lines:
        assert line.hz == pytest.approx(line.harmonic * family.hz + 25 * line.sideband, abs=0.1)
    assert {(1, 0), (2, 0), (1, -1), (1, 1)} <= {(line.harmonic, line.sideband) for line in family.lines}
    hz, db = result.spectrum
    assert db[np.abs(hz - family.hz).argmin()] == pytest.approx(family.lines[0].db, abs=0.01)


@pytest.mark.parametrize(
    "x",
    [FAULTY * np.float64(1e-200), FAULTY * np.float64(1e200), FAULTY + 1000, (FAULTY * 3e4).astype(np.int16)],
)
def test_the_unit_and_the_offset_do_not_matter(x):
    result = judged(x)
    assert result.verdict == "outer"
    assert result.evidence["outer"].depth == pytest.approx(judged(FAULTY).evidence["outer"].depth, rel=0.1)


def test_the_sample_rate_and_one_glitch_do_not_matter():
    assert judged(signal.resample_poly(FAULTY, 8, 1), rate=8 * RATE).verdict == "outer"
    assert judged(np.where(TIME == 1, 30, FAULTY)).verdict == "outer"


@pytest.mark.parametrize("noise", [0, 1])
def test_impacts_with_no_jitter_are_found(noise):
    since = TIME % (1 / (30 * OUTER))
    x = 10 * np.exp(-600 * since) * np.sin(2 * np.pi * 2500 * since) + noise * NOISE
    assert judged(x).verdict == "outer"


@pytest.mark.parametrize("per_turn", [1, 3, 4, 5])
@pytest.mark.parametrize(("shaft_tone", "wander"), [(0, 0), (1, 0), (1, 0.005)])
def test_knocks_that_follow_the_shaft_are_no_fault(per_turn, shaft_tone, wander):
    turns = np.cumsum(1 + wander * tone(0.4)) * 28.7 / RATE
    x = strikes(per_turn * turns) + shaft_tone * np.sin(2 * np.pi * turns) + NOISE
    for error in (0.98, 1.02):
        assert judged(x, 60 * 28.7 * error, "6203").verdict in ("none", "inconclusive")


def test_a_6203_s_outer_fault_is_told_from_the_shaft_only_where_the_shaft_shows():
    x = strikes(3.053 * 28.7 * TIME) + NOISE
    assert judged(x + tone(28.7), 1750, "6203").verdict == "outer"
    assert "harmonic 3 of the shaft" in judged(x, 1750, "6203").reason


@pytest.mark.parametrize("hz", [50.02, 99.9, 120.1])
def test_mains_spikes_at_a_fault_frequency_are_inconclusive(hz):
    result = judged(strikes(hz * TIME) + tone(hz / OUTER) + NOISE, 60 * hz / OUTER)
    assert result.verdict == "inconclusive"
    assert "mains" in result.reason


@pytest.mark.parametrize(
    "x",
    [
        tone(30 * OUTER).astype(np.float32),
        np.round(100 * tone(15 * OUTER)),
        tone(30 * OUTER) + tone(60 * OUTER) + tone(90 * OUTER) + 0.1 * NOISE,
        tone(2000) + tone(2000 + 30 * OUTER) + 0.1 * NOISE,
    ],
    ids=["tone", "rounded tone", "harmonics", "beat"],
)
def test_other_rhythms_at_a_fault_frequency_are_no_fault(x):
    assert judged(x).verdict == "none"


@pytest.mark.parametrize("order", [round(OUTER / 3, 2), 2.5, 7.7])
def test_strong_impacts_that_fit_no_part_are_never_none(order):
    result = judged(strikes(30 * order * TIME) + tone(30) + NOISE)
    assert (result.verdict, result.impact_order) == ("inconclusive", pytest.approx(order, rel=0.01))
    assert f"Impacts at order {order:.2f}" in result.reason


def test_knocks_of_the_shaft_are_no_fault_and_are_told():
    result = judged(strikes(2 * 28.7 * TIME) + tone(28.7) + NOISE)
    assert result.verdict == "none"
    assert "order 2.00" in result.reason


@pytest.mark.parametrize(
    ("fault", "factor"), [("inner", 1.15), ("inner", 1.51), ("outer", 0.66), ("outer", 0.76)]
)
def test_a_speed_that_is_far_off_is_questioned_and_names_no_other_part(fault, factor):
    x = simulate(fault, bearing=1, sample_rate=RATE).channels["vibration"]
    result = judged(x, 1800 * factor, rate=RATE)
    assert (result.verdict, result.faults, result.measured_rpm) == ("inconclusive", (), None)
    assert f"the {fault} race, with the shaft at 1800 rpm" in result.reason


def test_an_rpm_that_looks_like_hz_is_questioned():
    assert judged(FAULTY, 30).reason.startswith("Is 30 the speed in Hz? Then give 1800 rpm.")


def test_a_lone_comb_near_a_high_harmonic_of_the_shaft_is_the_outer_race_with_a_rival():
    x = simulate("outer", rpm=2000, geometry=CATALOGUE["za-2115"], sample_rate=20_480, duration=1)
    without_shaft = signal.sosfilt(
        signal.butter(8, 500, "high", fs=20_480, output="sos"), x.channels["vibration"]
    )
    result = judged(without_shaft + np.resize(NOISE, 20_480) / 50, 2000, "za-2115", rate=20_480)
    assert (result.verdict, result.rivals) == ("outer", ("shaft",))
    assert "harmonic 7 of the shaft" in result.reason


def test_a_lagging_cage_s_outer_fault_below_the_third_harmonic_is_no_ball():
    x = strikes(2.93 * 28.7 * TIME) * (1 + 0.5 * tone(28.7)) + tone(28.7) + NOISE
    assert judged(x, 1610, "6203").faults == ("outer",)


def test_a_second_fault_is_named():
    x = sum(simulate(fault, bearing=1, duration=3).channels["vibration"] for fault in ("inner", "outer"))
    result = judged(x, rate=12_000)
    assert (result.verdict, result.faults) == ("inner", ("inner", "outer"))
    assert "There is a second fault. Lines at the outer race" in result.reason


@pytest.mark.parametrize("period", [669, 1000])
@pytest.mark.parametrize("held", [0, 0.02, 1])
def test_a_logger_s_dropouts_at_the_cage_s_rate_are_no_fault(period, held):
    shaft, n = RATE / period / CATALOGUE["6205"].orders.cage, np.arange(len(TIME))
    x = NOISE + tone(shaft)
    x = np.where(n % period < period // 8, x[n - n % period] if held == 1 else held * x, x)
    result = judged(x, 60 * shaft)
    assert result.verdict == "inconclusive"
    assert "the logger's dropouts" in result.reason


@pytest.mark.parametrize("rpm", [120, 300])
def test_a_slow_shaft_s_inner_fault_is_found(rpm):
    x = simulate("inner", rpm=rpm, duration=2400 / rpm, sample_rate=RATE).channels["vibration"]
    assert judged(x, rpm).verdict == "inner"


def test_a_maker_s_orders_stand_for_the_geometry():
    result = diagnose(Recording({"x": FAULTY}, RATE), rpm=1800, orders=(5.415, 3.585, 2.357, 0.398))["x"]
    assert (result.verdict, result.geometry, result.orders.ball) == ("outer", None, 4.714)


def test_a_channel_is_judged_if_it_is_asked_for_or_named_for_a_place():
    recording = Recording(
        dict.fromkeys(["Load side", "Load"], FAULTY[:RATE]), RATE, rpm=1800, geometry=CATALOGUE["6205"]
    )
    assert [result.verdict for result in diagnose(recording).values()] == ["outer", "inconclusive"]
    assert {name: r.verdict for name, r in diagnose(recording, channels=["load"]).items()} == {
        "Load": "outer"
    }


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"x": FAULTY[:2048]}, "too short"),
        ({"x": NOISE[:4000]}, "too short"),
        ({"x": FAULTY[:0]}, "too short"),
        ({"x": 0 * TIME + 3}, "silent"),
        ({"x": np.round(NOISE / 2)}, "silent"),
        ({"x": 5.0 * (tone(30 * OUTER) > 0.9) + NOISE / 100}, "tachometer"),
        ({"x": FAULTY, "name": "Speed [rpm]"}, "not vibration"),
        ({"x": FAULTY, "name": "phase_current_1"}, "not vibration"),
        ({"x": FAULTY[::8], "rate": 1000}, "1300 Hz or more"),
    ],
)
def test_what_cannot_be_judged_is_inconclusive_with_the_reason(arguments, reason):
    result = judged(**arguments)
    assert result.verdict == "inconclusive"
    assert reason in result.reason


def test_a_long_record_is_judged_in_stretches_each_at_its_own_speed():
    def part(fault, rpm):
        return simulate(fault, rpm=rpm, sample_rate=RATE, duration=6.5).channels["vibration"]

    x = np.concatenate([part("healthy", 3540), 0 * part("healthy", 3540), part("outer", 3650)])
    result = judged(x, 3600)
    assert (result.verdict, result.seconds) == ("outer", (13, 19.5))
    assert result.measured_rpm == pytest.approx(3650, rel=1e-3)
    assert "none in 1, inconclusive in 1, outer in 1" in result.reason


@settings(max_examples=40)
@given(
    st.integers(2, 40), st.floats(0.2, 0.99), st.floats(0, 90), st.floats(100, 20_000), st.integers(0, 8000)
)
@pytest.mark.filterwarnings("error")
def test_noise_is_no_fault_at_any_geometry_speed_and_length(balls, share, angle, rpm, length):
    assert (
        judged(
            NOISE[length : 2 * length], rpm, Geometry(balls, np.sin(share * np.pi / balls), 1, angle)
        ).verdict
        not in FAULT_TYPES
    )


@pytest.mark.parametrize(
    ("recording", "arguments", "message"),
    [
        (Recording({"x": NOISE}), {}, "no sample rate"),
        (Recording({"x": NOISE}, RATE), {"rpm": None}, "--rpm"),
        (Recording({"x": NOISE}, RATE), {"rpm": -5}, "rpm must be a positive"),
        (Recording({"x": NOISE}, RATE), {"bearing": None}, "--bearing"),
        (Recording({"x": NOISE * np.nan}, RATE), {}, "finite"),
        (NOISE, {}, "expected a Recording"),
        (Recording({"x": NOISE}, RATE), {"orders": (5.4, 3.6, 4.7, 0.4)}, "not both"),
        (Recording({"x": NOISE}, RATE), {"pulses": 2}, "name its channel"),
        (Recording({"x": NOISE}, RATE), {"tach": "y"}, "has no channel 'y'"),
        (Recording({"x": NOISE, "y": NOISE}, RATE), {"tach": "y"}, "under 10 regular turns"),
        (Recording({"x": NOISE, "y": 0 * NOISE}, RATE), {"tach": "y"}, "under 10 regular turns"),
        (Recording({"y": tone(30)}, RATE), {"tach": "y"}, "no channel to judge"),
        (Recording({"x": NOISE[:-1], "y": tone(30)}, RATE), {"tach": "y"}, "differ in length"),
    ],
)
def test_what_is_missing_is_named(recording, arguments, message):
    with pytest.raises(JaxbearingError, match=message):
        diagnose(recording, **{"rpm": 1800, "bearing": 6205} | arguments)


def test_a_streamed_channel_is_judged_a_stretch_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(verdict, "LONGEST_STRETCH", len(FAULTY))
    peaks = []
    for repeats in (3, 8):
        np.save(tmp_path / "a.npy", np.tile(FAULTY, repeats))
        tracemalloc.start()
        result = diagnose(read(tmp_path / "a.npy", sample_rate=RATE, stream=True), rpm=1800, bearing="6205")[
            "1"
        ]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.reason.endswith(f"Of {repeats} stretches of 3 s: outer in {repeats}.")
    assert peaks[1] < 1.2 * peaks[0]
