from functools import partial

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.transforms.fault_lines import line_peaks, line_strengths

RATE, LENGTH, BAND = 4096.0, 2048, (301.0, 1903.0)
X = jb.simulate("outer", sample_rate=RATE, duration=0.5).channels["vibration"]
LINES = (107.13, 11.93, 701.7)  # the fault's, one near 0 Hz, and one whose harmonics pass Nyquist
strengths = jax.jit(partial(line_strengths, tolerance=0.02))


def call(function, x=X, lines=LINES):
    return np.asarray(function(*(np.array([a], "f") for a in (x, RATE, BAND, lines))))[0]


def envelope(spectrum, low, high):
    hz = np.fft.rfftfreq(LENGTH, 1 / RATE)
    return np.abs(np.fft.ifft(2 * spectrum * ((low <= hz) & (hz <= high)), LENGTH))


def amplitudes(signal):
    return np.abs(np.fft.rfft(signal - signal.mean())) * np.r_[np.full(LENGTH // 2, 2), 1] / LENGTH


def at(spectrum, position):
    return spectrum[min(max(round(position), 1), LENGTH // 2)]


def strength(power, hz, width):
    power = power / power.max() + 1e-12
    bins = [k * hz * LENGTH / RATE for k in range(1, 6)]
    bins = [b for b in bins if round(b) + 20 <= 0.8 * width * LENGTH / RATE]
    if not bins:
        return np.log(2)
    floors = [
        np.exp(np.mean([np.log(at(power, max(round(b), 21) + i)) for i in range(-20, 21)])) for b in bins
    ]
    return max(
        np.mean([np.log1p(at(power, b * slip) / floor) for b, floor in zip(bins, floors, strict=True)])
        for slip in np.linspace(0.98, 1.02, 161)
    )


def test_strengths_match_the_definition():
    spectrum, edges = np.fft.rfft(X.astype(float)), np.linspace(*BAND, 7)
    plain = amplitudes(envelope(spectrum, *BAND) ** 2) ** 2
    white = spectrum / np.abs(spectrum)
    whitened = sum(amplitudes(envelope(white, edges[i], edges[i + 2]) ** 2) ** 2 for i in range(5))
    expected = [[strength(plain, hz, 1602), strength(whitened, hz, 534)] for hz in LINES]
    np.testing.assert_allclose(call(strengths), expected, atol=1e-3)


def test_peaks_match_the_definition():
    spectrum = amplitudes(envelope(np.fft.rfft(X.astype(float)), *BAND))
    slips = np.linspace(0.985, 1.015, 161) * LENGTH / RATE
    expected = [[max(at(spectrum, k * hz * s) for s in slips) for k in range(1, 6)] for hz in LINES]
    np.testing.assert_allclose(call(jax.jit(partial(line_peaks, tolerance=0.015))), expected, atol=1e-6)


@given(exponent=st.floats(-25, 25), sign=st.sampled_from([-1, 1]))
def test_strengths_have_no_unit(exponent, sign):
    np.testing.assert_allclose(call(strengths, sign * 10**exponent * X), call(strengths), atol=0.01)


def test_silence_lies_on_the_floor_and_an_unknown_line_is_nan():
    np.testing.assert_allclose(call(strengths, 0 * X), np.log(2), atol=1e-4)
    assert np.isnan(call(strengths, lines=(100, np.nan, 100))).tolist() == [[0, 0], [1, 1], [0, 0]]
