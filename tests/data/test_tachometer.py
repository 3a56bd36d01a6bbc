import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.data.angle_domain import in_angle
from jaxbearing.data.tachometer import running_spans, turn_times, turns_at

RATE = 20_000
TIME = np.arange(7 * RATE) / RATE  # three blocks
TURNS = 0.6 + 10 * TIME + 2 * TIME**2
NOISE = np.random.default_rng(0).normal(size=len(TIME))


def angle_error(channel, pulses=1):
    times = turn_times("tach", channel, RATE, pulses)
    assert len(times) >= TURNS[-1] - 3
    samples = np.arange(np.ceil(times[0]), times[-1], 50).astype(int)
    return np.ptp(turns_at(samples, times) - TURNS[samples])


@given(st.integers(1, 24), st.floats(0.15, 0.85), st.sampled_from([-5, 1e-3, 3e4]), st.floats(-9, 9))
def test_the_angle_follows_pulses_of_any_number_width_sign_and_offset(pulses, duty, height, offset):
    assert angle_error(height * ((TURNS * pulses % 1 < duty) + 0.03 * NOISE + offset), pulses) < 0.01


def test_a_sine_serves_and_a_missing_pulse_a_spurious_one_and_a_spike_do_no_harm():
    assert angle_error(np.sin(2 * np.pi * TURNS)) < 0.01
    pulses = (
        (TURNS % 1 < 0.1) * (np.floor(TURNS) != 40)
        + (abs(TURNS - 90.45) < 0.02)
        + 50 * (abs(TURNS - 120.05) < 0.01)
    )
    assert angle_error(pulses) < 0.02


@pytest.mark.parametrize("channel", [NOISE, 0 * TIME, TIME, TIME[:1], TIME[:0]])
def test_what_has_no_pulses_has_no_turns(channel):
    assert running_spans(turn_times("tach", channel, RATE), 8) == []


def test_in_the_angle_domain_a_turn_has_a_fixed_length_and_a_machine_at_rest_is_left_out(caplog):
    def recording(name, tacho):
        return jb.Recording({"x": np.cos(2 * np.pi * 3 * TURNS), "tacho": tacho}, RATE, source=name)

    pulses, hum = 5.0 * (TURNS % 1 < 0.1), 0.01 * np.sin(2 * np.pi * 50 * TIME)
    (kept,) = in_angle([recording("run", pulses), recording("rest", hum)], "tacho", per_turn=400)
    assert (list(kept.channels), kept.rpm) == (["x"], 3000)
    assert "rest is left out" in caplog.text
    x = kept.channels["x"]
    assert len(x) > 400 * (TURNS[-1] - 3)
    np.testing.assert_allclose(x, np.cos(2 * np.pi * 3 * np.arange(len(x)) / 400), atol=0.1)
