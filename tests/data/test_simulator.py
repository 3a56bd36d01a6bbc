import numpy as np
import pytest
from scipy import signal

import jaxbearing as jb
from jaxbearing.bearings import CATALOGUE, FAULT_TYPES
from jaxbearing.data.simulator import CLASSES, simulated_dataset


def line_strength(x, hz):
    """The squared envelope's peak within the slip of `hz`, over the floor around it."""
    frequencies, power = signal.periodogram(np.abs(signal.hilbert(x)) ** 2, 12_000, "hann")
    near = np.abs(frequencies - hz * 0.995) < max(0.01 * hz, 0.3)
    return power[near].max() / np.median(power[np.abs(frequencies - hz) < 10])


def test_fault_orders_are_those_that_cwru_publishes():
    # The diameters are published to four digits, which is 2e-4 of their value.
    assert CATALOGUE["6205"].orders == pytest.approx((5.4152, 3.5848, 4.7135, 0.3983), rel=2e-4)
    assert CATALOGUE["6203"].orders == pytest.approx((4.9469, 3.0530, 3.9874, 0.3817), rel=2e-4)


@pytest.mark.parametrize("fault", FAULT_TYPES)
@pytest.mark.parametrize("channel", ["vibration", "sound"])
def test_a_fault_shows_at_its_frequency_and_a_healthy_bearing_does_not(fault, channel):
    hz = getattr(CATALOGUE["6205"].orders, fault) * 25
    faulty, healthy = (
        jb.simulate(name, rpm=1500, duration=8).channels[channel] for name in (fault, "healthy")
    )
    assert line_strength(faulty, hz) > 30 > line_strength(healthy, hz)


def test_an_inner_fault_has_shaft_sidebands():
    hz = CATALOGUE["6205"].orders.inner * 25
    assert line_strength(jb.simulate("inner", rpm=1500, duration=8).channels["vibration"], hz + 25) > 30


def test_the_current_is_the_supply_tone_with_fault_sidebands():
    def power_at(fault, hz):
        frequencies, power = signal.periodogram(
            jb.simulate(fault, duration=8).channels["current"], 12_000, "hann"
        )
        return power[np.abs(frequencies - hz) < 1].max()

    sideband = 50 + CATALOGUE["6205"].orders.outer * 30 * 0.995
    assert power_at("outer", 50) > 1e3 * power_at("outer", sideband) > 1e5 * power_at("healthy", sideband)


def test_the_seed_and_the_bearing_decide_the_signal():
    options = [{}, {}, {"seed": 1}, {"bearing": 1}]
    first, again, *others = (jb.simulate("ball", **o).channels["vibration"] for o in options)
    assert np.array_equal(first, again)
    assert not any(np.allclose(first, other) for other in others)


def test_the_dataset_has_five_classes_of_several_bearings_and_says_that_it_is_simulated():
    recordings = simulated_dataset(bearings=3, duration=0.1)
    assert {recording.label for recording in recordings} == set(CLASSES)
    assert len({recording.bearing for recording in recordings}) == 15
    assert all(recording.simulated and "simulated" in recording.name for recording in recordings)


def test_impossible_settings_are_refused():
    for bad in (lambda: jb.simulate("rust"), lambda: jb.simulate(rpm=0), lambda: jb.Geometry(9, 40, 8)):
        with pytest.raises(jb.JaxbearingError, match=r"rust|rpm=0|impossible"):
            bad()


@pytest.mark.parametrize(
    "rpm", [(600, 2400), np.array([600, 1500, 2400]), lambda seconds: 600 + 900 * seconds]
)
def test_a_speed_profile_turns_the_shaft_and_its_tachometer(rpm):
    recording = jb.simulate(rpm=rpm)
    seconds = np.flatnonzero(np.diff(recording.channels["tacho"]) > 0) / 12_000
    np.testing.assert_allclose(10 * seconds + 7.5 * seconds**2, np.arange(1, 50), atol=0.01)
    assert recording.rpm is None


@pytest.mark.parametrize("rpm", [(), (0, 0), (600, -1), (600, np.nan), [[600, 700]], ("a", "b")])
def test_a_bad_speed_profile_is_refused(rpm):
    with pytest.raises(jb.ArgumentError, match="speed profile"):
        jb.simulate(rpm=rpm)
