"""The CWT and the scalogram, against the defining sum in float64."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.cwt import cwt, hz_to_scales
from jaxbearing.transforms.scalogram import scalogram

# Most tests share this shape, and so one compiled kernel.
ROWS, TIME = 4, 512
SCALES = np.geomspace(2, 128, 13)
t = np.arange(TIME)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def defining_sum(x, scales, omega0=6.0):
    lags = np.arange(1 - x.shape[-1], x.shape[-1])
    rows = []
    for scale in scales:
        psi = np.pi**-0.25 * np.exp(1j * omega0 * lags / scale - (lags / scale) ** 2 / 2)
        sums = [scipy.signal.correlate(row.astype(float), psi, "valid") for row in x]
        rows.append(np.array(sums) / np.sqrt(scale))
    return np.stack(rows, axis=1)


def pooled(coefficients, width):
    edges = np.arange(width + 1) * coefficients.shape[-1] // width
    return np.sqrt(np.add.reduceat(np.abs(coefficients) ** 2, edges[:-1], axis=-1) / np.diff(edges))


def error(actual, expected, axis=-1):
    """The worst error of any scale, against that scale's own peak."""
    assert actual.shape == expected.shape
    return np.max(np.abs(np.asarray(actual) - expected).max(axis) / np.abs(expected).max(axis))


def test_the_reference_is_the_formula():
    x, u = noise(1, 20), (np.arange(20)[:, None] - np.arange(20)[None]) / 2.5
    psi = np.pi**-0.25 * np.exp(6j * u) * np.exp(-(u**2) / 2)
    np.testing.assert_allclose(defining_sum(x, [2.5])[0], x @ psi.conj() / np.sqrt(2.5), atol=1e-12)


@pytest.mark.parametrize(
    ("length", "scales", "omega0", "width"),
    [
        (TIME, SCALES, 6, 32),
        (509, [40, 0.3, 9.7, 1, 40, 1.9], 6, 37),  # prime; unsorted, repeated and aliased
        (64, [1e6, 200, 64, 13], 6, 5),  # wider than the window
        (300, [4.5, 30], 2, 300),  # the wavelet passes negative frequencies
        (300, [5, 30], 20, 1),
        (300, [129, 256], 30, 3),  # interpolated, with the peak at the edge of the band
        (1, [3], 6, 1),
        (9000, [1000], 6, 9000),  # too many columns to decimate
        (20_011, [2, 21, 900], 6, 7),  # in segments: columns longer than they are,
        (70_001, [3, 400], 3, 9001),  # and shorter, with only the pass band stored
    ],
)
def test_both_equal_the_defining_sum(length, scales, omega0, width):
    x = noise(ROWS, length)
    expected = defining_sum(x, scales, omega0)
    coefficients, image = cwt(x, scales, omega0=omega0), scalogram(x, scales, width=width, omega0=omega0)
    assert (coefficients.dtype, image.dtype) == (np.complex64, np.float32)
    assert error(coefficients, expected) < 1e-5
    assert error(image, pooled(expected, width)) < 1e-3


@pytest.mark.usefixtures("accelerator_forms")
@pytest.mark.parametrize(
    ("length", "scales", "omega0", "width", "memory"),
    [
        (509, [40, 0.3, 600, 9.7, 5, 300, 20, 80, 150], 6, 37, 2**31),  # more octaves than banks
        (8209, [0.3, 2, 21, 900, 1e5], 6, 7, 2**31),  # one FFT of the whole signal,
        (8209, [400, 700, 1000, 1500, 2000], 1000, 7, 2**22),  # a few scales at a time, with a long phase
    ],
)
def test_an_accelerator_s_forms_equal_the_defining_sum(length, scales, omega0, width, memory):
    x = noise(2, length)
    expected = defining_sum(x, scales, omega0)
    with backend.memory_budget(memory):
        assert error(cwt(x, scales, omega0=omega0), expected) < 1e-5
        assert error(scalogram(x, scales, width=width, omega0=omega0), pooled(expected, width)) < 1e-3


@settings(max_examples=6)
@given(st.integers(2, 3000), st.lists(st.floats(-2, 12), min_size=1, max_size=2), st.floats(1, 12), st.data())
def test_any_length_scales_and_width(length, octaves, omega0, data):
    x, scales, width = noise(1, length), 2 ** np.array(octaves), data.draw(st.integers(1, length))
    expected = defining_sum(x, scales, omega0)
    assert error(cwt(x, scales, omega0=omega0), expected) < 1e-5
    assert error(scalogram(x, scales, width=width, omega0=omega0), pooled(expected, width)) < 2e-2


def test_double_input_keeps_double_accuracy():
    x = noise(1, 4500).astype(float)
    expected = defining_sum(x, [2.3, 40])
    with jax.enable_x64():
        assert error(cwt(x, [2.3, 40]), expected) < 1e-12
        assert scalogram(x, [2.3, 40], width=9).dtype == np.float64
        assert scalogram(x.astype(np.float32), [40], width=2000).dtype == np.float32
        assert cwt(x.astype(np.float32), [40]).dtype == np.complex64


def test_the_modulus_of_a_sine_does_not_ripple():
    modulus = np.abs(cwt(np.sin(2 * np.pi * np.arange(2048) / 50), np.arange(2, 128)))[:, 700:-700]
    assert np.ptp(modulus, axis=1).max() < 1e-5 * modulus.max()


def test_an_impulse_has_a_symmetric_modulus():
    modulus = np.abs(cwt(np.arange(101) == 50, [2.3]))[0]
    assert modulus.argmax() == 50
    np.testing.assert_allclose(modulus, modulus[::-1], atol=1e-6)


def test_a_unit_sine_has_the_stated_amplitude_at_its_frequency():
    rate, frequencies = 48828.125, np.array([9000, 2500.5])
    scales = hz_to_scales(frequencies, sample_rate=rate)
    modulus = np.abs(cwt(np.sin(2 * np.pi * np.outer(frequencies, t) / rate), scales))
    for row, scale in enumerate(scales):
        np.testing.assert_allclose(modulus[row, row, 128:-128], np.pi**0.25 * np.sqrt(scale / 2), rtol=1e-5)


def test_a_wide_scale_does_not_wrap_round():
    scales = np.array([100, 600, 5000])
    envelope = np.pi**-0.25 * np.exp(-((t[None] / scales[:, None]) ** 2) / 2) / np.sqrt(scales)[:, None]
    assert error(np.abs(cwt(t == 0, scales)), envelope) < 1e-5


@pytest.mark.parametrize("width", [32, 37])
def test_an_impact_shows_wherever_it_falls(width):
    impacts = np.eye(TIME)
    image = np.asarray(scalogram(impacts, SCALES, width=width))
    lags = (t[:, None, None] - t[None, None]) / SCALES[None, :, None]
    moduli = np.pi**-0.25 * np.exp(-(lags**2) / 2) / np.sqrt(SCALES)[None, :, None]
    assert error(image, pooled(moduli, width)) < 1e-2
    assert image[:, 0].max(axis=1).min() > 0.5 * image[:, 0].max()


@given(st.floats(0, np.pi), st.floats(0, np.pi), st.floats(0, 1), st.sampled_from([0, 1000]))
def test_the_scalogram_of_beating_tones(first, second, balance, offset):
    x = np.float32([offset + np.cos(first * t + k) + balance * np.cos(second * t) for k in range(ROWS)])
    expected = pooled(defining_sum(x, SCALES), 32)
    assert error(scalogram(x, SCALES, width=32), expected, axis=(1, 2)) < 1e-2


@pytest.mark.parametrize("number", [97, 105, 118, 130])
def test_the_scalogram_of_real_recordings(recordings_folder, number):
    samples = scipy.io.loadmat(recordings_folder / "cwru" / f"{number}.mat")[f"X{number:03}_DE_time"]
    x = samples[: ROWS * TIME].reshape(ROWS, TIME)
    assert error(scalogram(x, SCALES, width=32), pooled(defining_sum(x, SCALES), 32)) < 1e-2


@pytest.mark.parametrize("amplitude", [1e-25, 1e20, 1e35])
def test_any_amplitude(amplitude):
    x = noise(ROWS, TIME).astype(float) * amplitude
    expected = defining_sum(x, SCALES)
    assert error(cwt(x, SCALES), expected) < 1e-5
    assert error(scalogram(x, SCALES, width=32), pooled(expected, 32)) < 1e-3


@pytest.mark.parametrize(("length", "platform"), [(200, "cpu"), (9001, "cpu"), (9001, "accelerator")])
def test_gradients_match_the_defining_sum(length, platform):
    x, direction, scales = noise(1, length), noise(2, length)[:1], [3, 20]
    weights = noise(1, 2, 7)

    def through_cwt(x):
        return (jnp.abs(cwt(x, scales)) ** 2).sum()

    def through_scalogram(x):
        return (scalogram(x, scales, width=7) * weights).sum()

    above, below = (defining_sum(x + step * direction.astype(float), scales) for step in (1e-5, -1e-5))
    differences = (
        np.sum(np.abs(above) ** 2 - np.abs(below) ** 2),
        np.sum((pooled(above, 7) - pooled(below, 7)) * weights),
    )
    for loss, difference in zip((through_cwt, through_scalogram), differences, strict=True):
        with backend.forms(platform), backend.memory_budget(2**19):  # one scale at a time
            gradient = jax.jit(jax.grad(loss))(x)
        assert np.vdot(gradient, direction) == pytest.approx(difference / 2e-5, rel=1e-3)


@pytest.mark.parametrize("transform", [cwt, partial(scalogram, width=1000)], ids=["cwt", "scalogram"])
def test_a_million_samples_need_little_memory_and_few_constants(transform):
    run = jax.jit(partial(transform, scales=np.repeat([2, 100, 10_000], 8)))
    signal = jax.ShapeDtypeStruct((10**6,), np.float32)
    assert len(jax.export.export(run)(signal).mlir_module_serialized) < 5e6
    assert run.lower(signal).compile().memory_analysis().temp_size_in_bytes < 100e6


def test_hz_to_scales_accepts_nyquist_and_keeps_the_shape():
    np.testing.assert_allclose(
        hz_to_scales([[50, 5]], sample_rate=100, omega0=np.pi), [[1.0, 10]], strict=True
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cwt(t, [2, 0]), "scales must be from 0.001 to 4194304, got 0.0"),
        (lambda: cwt(t, [-3]), "got -3.0"),
        (lambda: cwt(t, [np.nan]), "got nan"),
        (lambda: cwt(t, "wide"), "got 'wide'"),
        (lambda: cwt(t, [[1], [2, 3]]), "got [[1], [2, 3]]"),
        (lambda: cwt(t, []), "got shape (0,)"),
        (lambda: cwt(t, 4), "got shape ()"),
        (lambda: cwt(t, [2], omega0=0), "omega0 must be from 0.1 to 1000, got 0.0"),
        (lambda: cwt(t, [2], omega0=[5, 6]), "omega0 must be one number"),
        (lambda: cwt(np.zeros(10**6, np.float32), np.ones(2000)), "use scalogram"),
        (lambda: scalogram(np.zeros(10**6, np.float32), [2e6] * 999, width=9), "fewer or smaller scales"),
        (lambda: scalogram(t, [2], width=513), "width must be an integer from 1 to 512"),
        (lambda: hz_to_scales([10, 6000.5], sample_rate=12000), "half the sample rate), got 6000.5"),
        (lambda: hz_to_scales([0], sample_rate=12000), "got 0.0"),
        (lambda: hz_to_scales([1], sample_rate=-1), "sample_rate must be"),
    ],
)
def test_bad_arguments_are_refused_by_value(call, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        call()
