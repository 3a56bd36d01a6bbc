"""The CWT and the scalogram with traced arguments and with other wavelets, against sums in float64."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from tests.transforms.test_cwt import defining_sum, error, noise, pooled

X = noise(3, 100)
LAGS = np.subtract.outer(np.arange(100), np.arange(100))  # n - t


@jax.jit
def traced(x, scales, omega0):
    return jb.cwt(x, scales, omega0=omega0), jb.scalogram(x, scales, width=7, omega0=omega0)


def by_samples(psi, scales):
    return np.stack([X @ psi(LAGS / scale).conj() / np.sqrt(scale) for scale in scales], axis=1)


def from_spectrum(spectrum, u):
    """A wavelet by quadrature of its Fourier integral."""
    omega = np.linspace(-20, 20, 2001)
    times, where = np.unique(u, return_inverse=True)
    return (np.exp(1j * np.outer(times, omega)) @ spectrum(omega) * 0.02 / (2 * np.pi))[where]


@given(st.lists(st.floats(-3, 12), min_size=2, max_size=2), st.floats(1, 30, width=32))
def test_traced_scales_and_omega0_give_the_defining_sum(octaves, omega0):
    scales = np.exp2(octaves).astype(np.float32)
    expected = defining_sum(X, scales.astype(float), omega0)
    coefficients, image = traced(X, scales, np.float32(omega0))
    assert error(coefficients, expected) < 1e-5
    assert error(image, pooled(expected, 7)) < 1e-5


def test_a_traced_value_out_of_range_gives_nan_where_it_acts():
    for result in traced(X, np.float32([-3, 4]), np.float32(6)):
        assert np.isnan(result).all(axis=(0, 2)).tolist() == [True, False]
    assert all(np.isnan(result).all() for result in traced(X, np.float32([3, 4]), np.float32(0)))

    @jax.jit
    def morse(scales, hz):
        return jb.cwt(X, scales, wavelet="morse"), jb.hz_to_scales(hz, sample_rate=100, omega0=np.pi)

    coefficients, scales = morse(np.float32([25, 26]), np.float32([5, 51]))
    assert np.isnan(coefficients).all(axis=(0, 2)).tolist() == [False, True]
    np.testing.assert_allclose(scales, [10, np.nan], rtol=1e-6)


@pytest.mark.parametrize(("platform", "length"), [("cpu", 4500), ("accelerator", 8209)])
def test_ricker_s_wavelet_gives_its_defining_sum(platform, length):
    scales, lags = np.array([[0.4], [30], [500]]), np.arange(1 - length, length)[None]
    u = lags / scales
    psi = 2 / (3**0.5 * np.pi**0.25) * (1 - u**2) * np.exp(-(u**2) / 2) / np.sqrt(scales)
    x = noise(1, length) + np.sin(3.5 / 30 * np.arange(length))[None]  # high in a wavelet's band
    expected = np.array([[scipy.signal.correlate(x[0], each, "valid") for each in psi]])
    with backend.forms(platform):
        assert error(jb.cwt(x, scales[:, 0], wavelet="ricker"), expected) < 1e-5
        assert error(jb.scalogram(x, scales[:, 0], width=300, wavelet="ricker"), pooled(expected, 300)) < 1e-3


def test_morse_s_wavelet_gives_the_sum_of_its_inverse_fourier_transform_up_to_its_widest_scale():
    def spectrum(omega, beta=12, gamma=3):
        ratio = omega.clip(0) / 6
        return 2**0.5 * np.pi**0.25 * ratio**beta * np.exp(beta / gamma * (1 - ratio**gamma))

    scales = [4, 15, 25]
    found, expected = jb.cwt(X, scales, wavelet="morse"), by_samples(partial(from_spectrum, spectrum), scales)
    assert error(found[:, :2], expected[:, :2]) < 1e-5
    assert error(found, expected) < 2e-3


def test_a_function_of_frequency_may_be_complex_and_is_read_anew_on_every_call():
    delay = [0.0]

    def delayed_morlet(omega):
        halves = np.full(2, delay[0] / 2)  # The text of a jaxpr shows no array, least of all in an inner one.
        phase = jax.jit(lambda omega: (halves * omega).sum())(omega)
        return 2**0.5 * np.pi**0.25 * jnp.exp(-((omega - 6) ** 2) / 2 - 1j * phase)

    def in_time(u):
        return np.pi**-0.25 * np.exp(6j * (u - delay[0]) - (u - delay[0]) ** 2 / 2)

    for delay[0] in (0.5, 1.0):
        assert error(jb.cwt(X, [4, 9], wavelet=delayed_morlet), by_samples(in_time, [4, 9])) < 1e-5


def morlet_spectrum(omega0, omega):
    return 2**0.5 * np.pi**0.25 * jnp.exp(-((omega - omega0) ** 2) / 2)


@pytest.mark.parametrize(
    ("platform", "is_function"), [("cpu", False), ("accelerator", False), ("accelerator", True)]
)
def test_derivatives_by_scales_and_omega0_equal_differences_of_the_sum(platform, is_function):
    weights, values, step = noise(3, 2, 7), np.array([4.0, 9, 6]), 1e-5

    def loss(values):
        wavelet = {"wavelet": partial(morlet_spectrum, values[2])} if is_function else {"omega0": values[2]}
        return (jb.scalogram(X, values[:2], width=7, **wavelet) * weights).sum()

    def slow_loss(values):
        return (pooled(defining_sum(X, values[:2], values[2]), 7) * weights).sum()

    expected = [(slow_loss(values + e) - slow_loss(values - e)) / (2 * step) for e in step * np.eye(3)]
    derivative = jax.jacfwd(loss) if is_function else jax.grad(loss)
    with backend.forms(platform), backend.memory_budget(2**13):
        found = jax.jit(derivative, compiler_options=backend.RUNS_ONCE)(values)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_gradient_by_the_scales_needs_far_less_memory_than_the_coefficients():
    gradient = jax.jit(jax.grad(lambda scales, x: jb.scalogram(x, scales, width=4).sum()))
    shapes = jax.ShapeDtypeStruct((64,), np.float32), jax.ShapeDtypeStruct((10_000, 512), np.float32)
    with backend.own_forms():
        memory = gradient.lower(*shapes).compile(backend.RUNS_ONCE).memory_analysis()
    assert memory.temp_size_in_bytes < 8 * 64 * 10_000 * 512 / 50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: jb.cwt(X, [2], wavelet="haar"),
            "morlet, morse, ricker or a function of frequency, got 'haar'",
        ),
        (lambda: jb.cwt(X, [2], wavelet=np.ones(3)), "or a function of frequency"),
        (lambda: jb.cwt(X, [2], wavelet=np.exp), "must be written in jax.numpy"),
        (lambda: jb.cwt(X, [2], wavelet=lambda omega: jnp.ones(3)), "one number for each frequency"),
        (lambda: jb.cwt(X, [26], wavelet="morse"), "to 25 (a quarter of the length"),
        (lambda: jb.scalogram(X, [0], width=2, wavelet="ricker"), "scales must be from 0.001"),
        (lambda: traced(X, np.ones((2, 2)), 6.0), "got shape (2, 2)"),
        (lambda: traced(X, np.ones(2, np.complex64), 6.0), "scales must hold real numbers"),
        (lambda: traced(X, np.ones(2), np.ones(2)), "omega0 must be one number"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        call()
