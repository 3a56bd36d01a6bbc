"""What the CWT, the scalogram and the statistics all promise under JAX's transformations."""

import doctest
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbearing.transforms import cwt, images, scalogram, statistics

TRANSFORMS = {
    "cwt": partial(cwt.cwt, scales=[3]),
    "scalogram": partial(scalogram.scalogram, scales=[3, 9], width=7),
    "statistics": partial(statistics.statistics, sample_rate=1),
}
X = np.random.default_rng(0).integers(-99, 99, (2, 3, 100)).astype(np.float32)


@pytest.fixture(params=TRANSFORMS)
def transform(request):
    return TRANSFORMS[request.param]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


def test_every_way_of_batching_agrees(transform):
    expected = np.asarray(transform(X))
    assert_close(transform(X.astype(np.int16)), expected)
    assert_close(jax.pmap(jax.vmap(transform))(X), expected)
    assert_close(transform(X[:0]), expected[:0])


@pytest.mark.parametrize("length", [100, 20_000])
def test_exports_with_a_symbolic_batch_for_cpu_and_cuda(transform, length):
    x = np.resize(X, (3, length))
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"batch, {length}"), x.dtype)
    exported = jax.export.export(jax.jit(transform), platforms=["cpu", "cuda"])(any_batch)
    assert_close(exported.call(x), transform(x))


def test_gradients_are_finite_on_zero_constant_and_extreme_input(transform):
    x = np.stack([0 * X[0, 0], 0 * X[0, 0] + 7, np.arange(100) == 50, 1e-25 * X[0, 0], 1e15 * X[0, 0]])
    gradient = jax.jit(jax.grad(lambda x: jnp.real(transform(x)).sum()))(x)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_shows_in_its_own_signal_and_no_other(transform, bad):
    x = X.copy()
    x[0, 0, 40] = bad
    result = np.asarray(transform(x))
    assert not np.isfinite(result[0, 0]).any()
    assert_close(result[1], np.asarray(transform(X))[1])


@pytest.mark.parametrize("module", [cwt, images, scalogram, statistics])
def test_the_docstring_examples_run(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed
