import re
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import get_window

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from tests.transforms.test_stft import noise

SPECTRA = np.ones((5, 3), np.complex64)


@settings(max_examples=4)
@example(7, 7, 1)
@given(st.integers(2, 20), st.integers(1, 20), st.integers(1, 6))
def test_any_spectra_give_the_signal_whose_frames_are_nearest_in_least_squares(size, hop, count):
    hop, taper = min(hop, size), 0.2 + np.abs(noise(size))
    frames = noise(count, size)
    framing = np.concatenate(
        [taper[:, None] * np.eye(size, (count - 1) * hop + size, m * hop) for m in range(count)]
    )
    found = jb.istft(np.fft.rfft(frames).T, size=size, hop=hop, taper=taper)
    np.testing.assert_allclose(found, np.linalg.lstsq(framing, frames.ravel())[0], atol=1e-5)


@pytest.mark.parametrize(("taper", "hidden"), [("hann", 1), ("blackman", 1), ("hamming", 0), ("boxcar", 0)])
@pytest.mark.parametrize("amplitude", [1e-25, 1e20])
def test_it_undoes_the_stft_but_for_the_samples_that_the_taper_hides(taper, hidden, amplitude):
    x, settings = noise(2, 41), {"size": 16, "hop": 4}
    weights = get_window(taper, 16)  # One program then serves every taper.
    spectra = jb.stft(amplitude * x, taper=weights, **settings)
    found = np.asarray(jb.istft(spectra, taper=taper, **settings)) / amplitude
    assert not found[:, :hidden].any()
    np.testing.assert_allclose(found[:, hidden:], x[:, hidden:40], atol=1e-4)


def test_a_long_signal_has_no_seams(monkeypatch):
    monkeypatch.setattr(backend, "CPU_STFT_SEGMENT", 1)
    x = noise(2, 3 * 140 + 10)
    spectra = np.fft.rfft(sliding_window_view(x, 10, 1)[:, ::3]).mT
    np.testing.assert_allclose(jb.istft(spectra, size=10, hop=3, taper="boxcar"), x, atol=1e-5)


def test_a_traced_taper_with_gaps_gives_nan():
    tapers = np.float32([[1, 1, 1, 1, 0, 0, 0, 0], [0, 1, 1, 1, 0, 1, 1, 1]])
    found = jax.jit(jax.vmap(lambda taper: jb.istft(SPECTRA, size=8, hop=4, taper=taper)))(tapers)
    assert np.isfinite(found[0]).all()
    assert np.isnan(found[1]).all()


def test_a_large_batch_on_every_core_and_an_export_equal_single_calls():
    invert, spectra = partial(jb.istft, size=16, hop=4), (noise(2, 9, 7) * (1 + 2j)).astype(np.complex64)
    expected = invert(spectra)
    np.testing.assert_allclose(invert(np.tile(spectra, (20_000, 1, 1)))[-2:], expected, atol=1e-5)
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 9, 7"), np.complex64)
    np.testing.assert_allclose(jax.export.export(jax.jit(invert))(batch).call(spectra), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("spectra", "settings", "message"),
    [
        (SPECTRA.real, {}, "must be complex"),
        (SPECTRA.T, {}, "[..., 5, frame] for size 8, got shape (3, 5)"),
        (SPECTRA[:, :0], {}, "got shape (5, 0)"),
        (SPECTRA, {"hop": 9}, "hop must be an integer from 1 to 8"),
        (SPECTRA, {"hop": 8}, "hides some samples"),
        (SPECTRA, {"taper": np.zeros(8)}, "hides some samples"),
        (SPECTRA, {"taper": "kaiser"}, "got 'kaiser'"),
        (SPECTRA, {"axis": 1}, "axis must be an integer from -1 to 0"),
    ],
)
def test_bad_arguments_are_refused(spectra, settings, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        jb.istft(spectra, **{"size": 8, "hop": 4} | settings)
