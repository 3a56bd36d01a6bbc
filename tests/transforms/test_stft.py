import doctest
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jax import export
from jax.test_util import check_grads
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import get_window

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms import stft as stft_module

image = partial(jb.spectrogram, size=64, hop=16)


def reference(x, size=64, hop=16, taper="hann"):
    weights = get_window(taper, size) if isinstance(taper, str) else taper
    frames = sliding_window_view(x.astype(float), size, -1)[..., ::hop, :] * weights
    return np.exp(-2j * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(size)) / size) @ frames.mT


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert np.linalg.norm(np.asarray(found) - expected) < 1e-6 * np.linalg.norm(expected)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@settings(max_examples=12)
@example(101, 37, 300, "hann")  # a prime size is a matrix product
@given(st.integers(2, 101), st.integers(1, 130), st.integers(0, 300), st.sampled_from([*stft_module.TAPERS]))
def test_matches_the_definition(size, hop, surplus, taper):
    x = noise(2, size + surplus)
    found = jb.stft(x, size=size, hop=hop, taper=taper)
    assert found.dtype == np.complex64
    assert_close(found, reference(x, size, hop, taper))


@pytest.mark.usefixtures("each_platform_s_forms")
def test_a_long_signal_has_no_seams_in_value_or_gradient():
    x = noise(2, 100_003)
    with backend.memory_budget(2**21):
        found, pull_back = jax.vjp(image, x)
    assert_close(found, np.abs(reference(x)))
    # Away from the ends, the squared Hann tapers overlap to 1.5; the rest is Parseval's identity.
    weights = np.r_[1, np.full(31, 2), 1].astype(np.float32)[None, :, None]
    assert_close(pull_back(found * weights)[0][:, 64:-80], 1.5 * 64 * x[:, 64:-80].astype(float))


@pytest.mark.usefixtures("accelerator_forms")
def test_an_accelerator_takes_an_fft_at_a_prime_size_too():
    x = noise(2, 401)
    assert_close(jb.stft(x, size=101, hop=37), reference(x, 101, 37))


@pytest.mark.parametrize("amplitude", [1e-25, 1, 1e20])
def test_any_amplitude(amplitude):
    x = amplitude * noise(3, 509)
    found, pull_back = jax.vjp(image, x)
    assert found.dtype == np.float32
    assert_close(found, np.abs(reference(x)))
    slopes = np.asarray(pull_back(np.ones_like(found))[0], float)
    assert np.vdot(slopes, x) == pytest.approx(np.abs(reference(x)).sum(), rel=1e-5, abs=0)


def test_gradient_is_zero_at_zero_and_nan_stays_in_its_frames():
    x = noise(3, 509)
    x[0], x[1, 100] = 0, np.nan
    found, pull_back = jax.vjp(image, x)
    assert not pull_back(np.ones_like(found))[0][0].any()
    assert np.argwhere(np.isnan(found).any(1)).tolist() == [[1, 3], [1, 4], [1, 5], [1, 6]]


@pytest.mark.parametrize(("transform", "size"), [(jb.stft, 9), (jb.spectrogram, 9), (jb.stft, 13)])
def test_gradient_in_double_precision(transform, size):
    with jax.enable_x64(True):
        check_grads(partial(transform, size=size, hop=4), (noise(2, 30).astype(float),), 1, modes=["rev"])


@pytest.mark.parametrize(("size", "length"), [(13, 40), (8, 300)], ids=["a matrix product", "in segments"])
def test_a_taper_may_be_an_array_and_be_learned(size, length, monkeypatch):
    monkeypatch.setattr(backend, "CPU_STFT_SEGMENT", 32)
    x, taper, step = noise(2, length), np.hanning(size + 2)[1:-1], 1e-6

    def total(taper):
        image = jb.spectrogram(x, size=size, hop=3, taper=taper)
        return image.sum(), image

    def slow_total(taper):
        return np.abs(reference(x, size, 3, taper)).sum()

    with backend.own_forms():
        gradient, found = jax.jit(jax.grad(total, has_aux=True), compiler_options=backend.RUNS_ONCE)(taper)
    assert_close(found, np.abs(reference(x, size, 3, taper)))
    differences = [(slow_total(taper + e) - slow_total(taper - e)) / (2 * step) for e in step * np.eye(size)]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4)


def test_vmap_pmap_export_and_an_empty_batch():
    x = noise(2, 150, 509)
    batch = jax.ShapeDtypeStruct(export.symbolic_shape("b, 150, 509"), np.float32)
    exported = export.export(jax.jit(image), platforms=["cpu", "cuda"])(batch)
    for mapped in (jax.vmap(image), jax.pmap(image), exported.call):
        assert_close(mapped(x), np.abs(reference(x)))
    assert image(x[:0]).shape == (0, 150, 33, 28)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 2**20 + 1, "hop": 1}, "size .* 2 to 1048576 .* got 1048577"),
        ({"size": 8, "hop": 0}, "hop .* got 0"),
        ({"size": 8, "hop": 1, "taper": "kaiser"}, "hann, .* got 'kaiser'"),
        ({"size": 8, "hop": 1, "taper": np.ones((8, 1))}, r"or 8 numbers, got shape \(8, 1\)$"),
        ({"size": 8, "hop": 1, "taper": None}, "or 8 numbers, got None$"),
        ({"size": 2, "hop": 1, "taper": [1, np.nan]}, "finite"),
        ({"size": 2**14, "hop": 1}, "raise hop"),
    ],
)
def test_bad_arguments_are_named(settings, message):
    with pytest.raises(ArgumentError, match=message):
        jb.stft(np.zeros(2**20, np.float32), **settings)


def test_docstring_examples():
    outcome = doctest.testmod(stft_module)
    assert outcome.attempted
    assert not outcome.failed
