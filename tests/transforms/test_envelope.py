from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.envelope import envelope_spectrum, kurtosis_band, prewhiten

RATE = 1000.0
X = np.random.default_rng(0).integers(-99, 99, (2, 3, 200)).astype(np.float32)


def plain_envelope_spectrum(x, band, squared):
    hz = np.arange(len(x) // 2 + 1) * RATE / len(x)
    inside = np.fft.irfft(np.fft.rfft(x - x.mean()) * ((band[0] <= hz) & (hz <= band[1])), len(x))
    envelope = np.abs(signal.hilbert(inside)) ** (1 + squared)
    return hz, np.sqrt(signal.periodogram(envelope, scaling="spectrum")[1] * np.where(2 * hz == RATE, 1, 2))


def plain_kurtosis_band(x):
    kurtosis = {}
    for size in (8, 16, 32, 64):
        hz, _, frames = signal.stft(x - x.mean(), RATE, nperseg=size, boundary=None, padded=False)
        power = np.abs(frames) ** 2
        for k in range(1, size // 2):
            kurtosis[hz[k - 1], hz[k + 1]] = np.mean(power[k] ** 2) / np.mean(power[k]) ** 2
    return max(kurtosis, key=kurtosis.get)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())


signals = st.builds(
    lambda seed, length, offset: np.random.default_rng(seed).laplace(offset, 1, length).astype(np.float32),
    st.integers(0, 99),
    st.sampled_from([200, 211]),
    st.sampled_from([0, 2000]),
)


@given(signals, st.integers(0, 300), st.integers(20, 500), st.booleans())
def test_the_envelope_spectrum_is_scipy_s(x, low, width, squared):
    band = (low, min(low + width, RATE / 2))
    results = envelope_spectrum(x, sample_rate=RATE, band=band, squared=squared)
    for ours, plain in zip(results, plain_envelope_spectrum(x.astype(float), band, squared), strict=True):
        close(ours, plain)


@given(signals)
def test_prewhitening_zeroes_the_real_cepstrum(x):
    spectrum = np.fft.fft(x.astype(float))
    spectrum[0] = 0
    plain = np.fft.ifft(np.exp(1j * np.angle(spectrum)) * (spectrum != 0)).real
    close(prewhiten(x), plain / plain.std())


@pytest.mark.usefixtures("each_platform_s_forms")
@given(signals)
def test_the_band_has_the_largest_spectral_kurtosis(x):
    close(kurtosis_band(x, sample_rate=RATE), plain_kurtosis_band(x.astype(float)))


def chain(x, rate):
    white = prewhiten(x)
    return envelope_spectrum(white, sample_rate=rate, band=kurtosis_band(white, sample_rate=rate))


def test_the_three_find_impacts_under_a_loud_tone_with_traced_rates():
    n = np.arange(8000)
    rng = np.random.default_rng(0)
    force = np.bincount(np.cumsum(rng.normal(100, 1, 78)).astype(int), minlength=len(n))
    x = (
        signal.lfilter(*signal.iirpeak(0.3, 8, fs=1), 60 * force)
        + rng.normal(size=len(n))
        + 50 * np.sin(np.pi / 4 * n)
    )
    hz, amplitudes = map(np.asarray, jax.jit(chain)(np.stack([x, x]), np.array([8000.0, 16_000.0])))
    assert hz[[0, 1], amplitudes.argmax(axis=1)] == pytest.approx([80, 160], rel=0.02)


def test_batching_integers_and_export_agree():
    transform = partial(chain, rate=RATE)
    expected = np.asarray(transform(X)[1])
    close(jax.jit(jax.vmap(transform))(X.astype(np.int16))[1], expected)
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 200"), X.dtype)
    exported = jax.export.export(jax.jit(transform), platforms=["cpu", "cuda"])(any_batch)
    close(exported.call(X[0])[1], expected[0])


def test_any_amplitude_works_and_a_bad_sample_stays_in_its_own_signal():
    x = X.copy()
    x[0] = [1e-25 * X[1, 0], 1e30 * X[1, 0], np.where(np.arange(200) == 9, np.nan, 1)]
    x[1, 1] = 7
    amplitudes = np.asarray(jax.jit(chain)(x, RATE)[1])
    close(amplitudes[0, :2], amplitudes[[1, 1], 0])
    assert np.isnan(amplitudes[0, 2]).all()
    assert not amplitudes[1, 1].any()


def test_a_traced_band_that_is_out_of_range_gives_nan():
    bands = np.float32([[100, 500], [300, 200], [200, 200], [600, 700], [100, 501], [-1, 200]])
    x = np.tile(X[0, 0], (len(bands), 1))
    amplitudes = jax.jit(lambda band: envelope_spectrum(x, sample_rate=RATE, band=band)[1])(bands)
    close(amplitudes[0], plain_envelope_spectrum(x[0].astype(float), (100, 500), squared=False)[1])
    assert np.isnan(amplitudes[1:]).all()


def test_the_gradient_is_right_and_is_finite_on_a_constant():
    weights = np.cos(np.arange(101.0))[None]

    def total(x):
        return jnp.sum(weights * envelope_spectrum(prewhiten(x), sample_rate=RATE)[1])

    x, step = np.stack([X[0, 0], 0 * X[0, 0]]), np.stack([X[0, 1], 0 * X[0, 0]]) / 2000
    value_and_gradient = jax.jit(jax.value_and_grad(total))
    gradient = value_and_gradient(x)[1]
    assert np.isfinite(gradient).all()
    slope = (value_and_gradient(x + step)[0] - value_and_gradient(x - step)[0]) / 2
    assert np.vdot(gradient, step) == pytest.approx(float(slope), rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"band": (100, 600)}, r"high <= 500 Hz .* got \(100, 600\)"),
        ({"band": (300, 200)}, "low < high"),
        ({"band": (-1, 200)}, "band must be from 0"),
        ({"band": 200}, r"band must be \(low, high\)"),
        ({"sample_rate": 0}, "sample_rate must be from"),
        ({"sample_rate": [1, 2]}, "sample_rate must have shape"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        envelope_spectrum(X, **{"sample_rate": RATE} | arguments)
