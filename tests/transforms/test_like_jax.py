"""Every transform takes an `axis`, and has forward mode."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from tests.transforms.with_an_axis import TRANSFORMS

X, DIRECTION = np.random.default_rng(0).normal(size=(2, 2, 3, 17))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_the_tangent_is_a_central_difference_and_the_new_axes_take_the_place_of_time(name):
    transform, step = TRANSFORMS[name], 1e-6

    def with_time_in_the_middle(x):
        return jax.jvp(partial(transform, axis=1), (x.mT,), (DIRECTION.mT,))

    # Unoptimised code may round the two copies of a maximum's operand apart, and its derivative is then NaN.
    options = None if name == "statistics" else backend.RUNS_ONCE
    run = jax.jit(with_time_in_the_middle, compiler_options=options)
    with jax.enable_x64(), backend.own_forms():
        tangent, (above, below) = run(X)[1], (np.array(run(X + h * DIRECTION)[0]) for h in (step, -step))
        batch, channels, *new_axes = jax.eval_shape(transform, X).shape
    assert tangent.shape == (batch, *new_axes, channels)
    np.testing.assert_allclose(tangent, (above - below) / (2 * step), rtol=1e-5, atol=1e-6)


def test_the_numbers_along_another_axis_are_those_along_the_last():
    x = X.astype(np.float32)
    matrices = jb.hankelize(jnp.asarray(x.T), window=4, axis=0)
    np.testing.assert_array_equal(
        matrices, np.array(jb.hankelize(x.swapaxes(0, 1), window=4)).transpose(2, 3, 0, 1)
    )
    np.testing.assert_allclose(jb.diagonal_average(matrices, axis=-3), x.T, atol=1e-6)


@pytest.mark.parametrize("axis", [0, -2, np.int64(0)])
def test_rates_and_bands_for_each_signal_follow_the_axis(axis):
    x, rates = X[0], [100, 200, 300]
    bands = jb.kurtosis_band(x, sample_rate=rates, levels=1)
    expected = jb.envelope_spectrum(x, sample_rate=rates, band=bands)
    found = jb.envelope_spectrum(x.T.tolist(), sample_rate=rates, band=np.array(bands).T, axis=axis)
    for ours, along_last in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, np.array(along_last).T)
    assert jb.envelope_spectrum(x.T, sample_rate=100, axis=axis)[0].shape == (9,)


@pytest.mark.parametrize("axis", [3, -4, 1.0, None, True])
def test_an_axis_that_the_signals_lack_is_refused(axis):
    with pytest.raises(
        ArgumentError, match=r"^axis must be an integer from -3 to 2 \(x has shape \(2, 3, 17\)\)"
    ):
        jb.prewhiten(X, axis=axis)
