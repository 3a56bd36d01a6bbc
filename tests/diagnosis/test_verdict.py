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


def test_simulated_faults_are_named_with_the_rpm_2_percent_off():
    rows = tally(simulated_faults([0, 1]))
    assert len(rows) == 8
    assert all(counts == {"right": 2} for counts in rows.values())


def test_simulated_healthy_machines_raise_no_alarm():
    counts = tally(("healthy", healthy_machine(seed)) for seed in range(30))["healthy"]
    assert counts["wrong"] == 0
    assert counts["none"] > 20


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
        strikes(10 * OUTER * TIME) + NOISE,
    ],
    ids=["tone", "rounded tone", "harmonics", "beat", "a third of the rate"],
)
def test_other_rhythms_at_a_fault_frequency_are_no_fault(x):
    assert judged(x).verdict == "none"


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
    st.integers(2, 40), st.floats(0.01, 0.99), st.floats(0, 90), st.floats(100, 20_000), st.integers(0, 8000)
)
@pytest.mark.filterwarnings("error")
def test_noise_is_no_fault_at_any_geometry_speed_and_length(balls, share, angle, rpm, length):
    assert (
        judged(NOISE[length : 2 * length], rpm, Geometry(balls, share, 1, angle)).verdict not in FAULT_TYPES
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
