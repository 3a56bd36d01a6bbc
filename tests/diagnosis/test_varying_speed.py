"""The verdict on simulated machines whose speed varies."""

from dataclasses import replace

import numpy as np
import pytest

from jaxbearing import diagnose, simulate


def simulated(fault, rpm, duration=4):
    return simulate(fault, bearing=1, rpm=rpm, duration=duration, sample_rate=8000)


def judged(recording, **settings):
    return diagnose(recording, channels=["vibration"], **settings)["vibration"]


@pytest.mark.parametrize(("fault", "profile"), [("inner", (1710, 1890)), ("outer", (1800, 1870, 1730, 1800))])
def test_a_drift_is_followed_from_the_signal(fault, profile):
    result = judged(simulated(fault, profile), rpm=1750)
    assert (result.verdict, result.tachometer) == (fault, False)
    assert result.measured_rpm == pytest.approx(1800, rel=0.005)
    assert result.rpm_range == pytest.approx((min(profile), max(profile)), rel=0.012)


@pytest.mark.parametrize("fault", ["healthy", "inner", "outer", "ball"])
def test_a_run_up_is_judged_with_a_tachometer(fault):
    result = judged(simulated(fault, (600, 2400)), tach="tacho")
    assert (result.verdict, result.tachometer) == (fault.replace("healthy", "none"), True)
    assert result.rpm_range == pytest.approx((600, 2400), rel=0.12)


def test_a_run_up_without_a_tachometer_asks_for_one():
    result = judged(simulated("outer", (600, 2400), 6), rpm=1500)
    assert result.verdict == "inconclusive"
    assert "--tach" in result.reason


def test_standstill_is_left_out_and_a_speed_channel_serves_as_a_tachometer():
    profile = (0, 0, 3000, 3000, 0, 0)
    recording = simulated("inner", profile, 5)
    speed = np.interp(np.arange(40_000), np.linspace(0, 39_999, 6), profile)
    result = judged(replace(recording, channels={**recording.channels, "Speed": speed}), tach="speed")
    assert result.verdict == "inner"
    assert 1 < result.seconds[0] < result.seconds[1] < 4


def test_a_wrong_number_of_pulses_names_no_part():
    result = judged(simulated("inner", (1200, 2400)), tach="tacho", pulses=2)
    assert result.verdict == "inconclusive"
    assert "the inner race, with the shaft at" in result.reason
