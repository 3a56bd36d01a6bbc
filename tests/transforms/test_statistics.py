import re

import jax
import numpy as np
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.cwt import cwt
from jaxbearing.transforms.statistics import STATISTICS, WAVELET_SCALES, statistics

RATE, TIME = 48828.125, 512


def skewed(length, seed=0):
    return np.random.default_rng(seed).standard_exponential(length, np.float32)


def named(x):
    return dict(zip(STATISTICS, np.asarray(statistics(x, sample_rate=RATE)).tolist(), strict=True))


def reference(x):
    """By SciPy in float64, with the wavelet sum taken over the window repeated periodically."""
    x = np.asarray(x, float)
    hz, power = scipy.signal.periodogram(x, RATE, scaling="spectrum")
    centroid = np.average(hz, weights=power)
    u = np.arange(-1000, 1001)[None] / WAVELET_SCALES[:, None]
    wavelets = np.pi**-0.25 * np.exp(6j * u - u**2 / 2) / np.sqrt(WAVELET_SCALES)[:, None]
    repeated = np.pad(x - x.mean(), 1000, "wrap")
    energies = [np.mean(np.abs(scipy.signal.correlate(repeated, psi, "valid")) ** 2) for psi in wavelets]
    return {
        "mean": x.mean(),
        "standard_deviation": x.std(),
        "kurtosis": scipy.stats.kurtosis(x),
        "skewness": scipy.stats.skew(x),
        "peak_to_peak": np.ptp(x),
        "rms": np.sqrt(np.mean(x**2)),
        "signal_to_noise_ratio": 10 * np.log10(power.max() / (power.sum() - power.max())),
        "variance": x.var(),
        "spectral_centroid": centroid,
        "spectral_bandwidth": np.sqrt(np.average((hz - centroid) ** 2, weights=power)),
        "dominant_frequency": hz[power.argmax()],
        "wavelet_energy": np.sum(energies),
        "wavelet_entropy": scipy.stats.entropy(energies),
    }


@pytest.mark.parametrize("length", [6, 509, 100_000, 3**7 * 35])
def test_each_equals_scipy_in_the_stated_order(length):
    expected = reference(skewed(length))
    assert tuple(expected) == STATISTICS
    assert named(skewed(length)) == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 99), st.sampled_from([0, 1000, -1e5]), st.integers(-15, 12))
def test_any_offset_and_amplitude(seed, offset, decade):
    x = ((skewed(TIME, seed) + offset) * 10.0**decade).astype(np.float32)
    assert named(x) == pytest.approx(reference(x), rel=1e-4, abs=0)


@pytest.mark.parametrize(("amplitude", "squares"), [(1e-25, 0), (1e20, np.inf), (3e37, np.inf)])
def test_only_the_squares_leave_the_range_of_float32(amplitude, squares):
    x = skewed(TIME) * np.float32(amplitude)
    expected = reference(x) | {"variance": squares, "wavelet_energy": squares}
    assert named(x) == pytest.approx(expected, rel=1e-4, abs=0)


def test_a_sine_in_closed_form():
    values = named(3 * np.sin(2 * np.pi * np.arange(TIME) / 16))
    expected = {"rms": 3 / 2**0.5, "kurtosis": -1.5, "peak_to_peak": 6, "signal_to_noise_ratio": 100}
    expected |= {"spectral_centroid": RATE / 16, "dominant_frequency": RATE / 16}
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert values["spectral_bandwidth"] < 1e-6 * RATE


def test_wavelet_energy_is_that_of_the_cwt():
    x = skewed(TIME)
    middle = cwt(np.tile(x - x.mean(), 5), WAVELET_SCALES)[:, 2 * TIME : 3 * TIME]
    assert named(x)["wavelet_energy"] == pytest.approx(np.sum(np.abs(middle) ** 2) / TIME, rel=1e-5)


@pytest.mark.parametrize("level", [0, 0.1, -1e20])
def test_a_constant_window(level):
    expected = dict.fromkeys(STATISTICS, 0) | {"mean": level, "rms": abs(level)}
    assert named(np.full(TIME, level)) == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_gradient_matches_differences_of_the_reference():
    x, direction = skewed(TIME), skewed(TIME, 1) - 0.5
    above, below = (
        np.array([*reference(x + step * direction.astype(float)).values()]) for step in (1e-6, -1e-6)
    )
    jacobian = jax.jit(jax.jacrev(lambda x: statistics(x, sample_rate=RATE)))(x)
    np.testing.assert_allclose(jacobian @ direction, (above - below) / 2e-6, rtol=1e-3)


def test_each_signal_may_have_its_own_traced_rate():
    x, rates = np.stack([skewed(TIME)] * 2), np.float32([RATE, 2 * RATE])
    slow, fast = np.asarray(jax.jit(lambda x, rates: statistics(x, sample_rate=rates))(x, rates))
    np.testing.assert_allclose(fast / slow, [1] * 8 + [2] * 3 + [1] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("x", "rate", "message"),
    [
        ([1.0], RATE, "got shape (1,)"),
        ([1, 2], 0, "sample_rate must be from 1e-09 to 1e+12, got 0.0"),
        ([1, 2], None, "got None"),
        (np.ones((3, 8)), [1, 2], "sample_rate must have shape () or (3,), got shape (2,)"),
    ],
)
def test_bad_arguments_are_refused_by_value(x, rate, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        statistics(x, sample_rate=rate)
