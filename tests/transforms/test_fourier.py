import jax
import numpy as np
import pytest

from jaxbearing.transforms import fourier


@pytest.mark.usefixtures("each_platform_s_forms")
@pytest.mark.parametrize("length", [256 * 256, 255 * 257 * 3, 270 * 251, 65_537])
def test_long_transforms_match_numpy(length):
    x = np.random.default_rng(0).normal(size=(2, length)).astype(np.float32)
    spectrum = np.fft.rfft(x.astype(float))
    ours = jax.jit(lambda x, z: (fourier.rfft(x), fourier.irfft(z, length), fourier.ifft(z, length)))
    results = ours(x, spectrum.astype(np.complex64))
    for result, expected in zip(results, (spectrum, x, np.fft.ifft(spectrum, length)), strict=True):
        assert np.linalg.norm(result - expected) < 1e-6 * np.linalg.norm(expected)
