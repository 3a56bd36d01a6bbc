import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbearing.layers.cpu.conv3x3 import conv3x3


def reference(x, kernel):
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def value_and_gradients(convolve, x, kernel):
    y, pull_back = jax.vjp(convolve, x, kernel)
    return y, *pull_back(jnp.asarray(normal(*y.shape)))


def assert_close(actual, expected):
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, e, atol=2e-5 * np.abs(e).max(initial=0), rtol=0, strict=True)


@pytest.mark.parametrize(
    "shape", [(2, 16, 16, 8), (5, 9, 14, 12), (32, 4, 4, 16), (4, 2, 2, 8), (2, 1, 5, 2), (0, 8, 8, 8)]
)
def test_value_and_gradients_equal_the_stock_convolution(shape):
    x, kernel = normal(*shape), normal(3, 3, shape[-1], 5)
    run = jax.jit(value_and_gradients, static_argnums=0)
    assert_close(run(conv3x3, x, kernel), run(reference, x, kernel))


def test_gradients_inside_pmap_and_scan():
    x, kernels = normal(2, 8, 8, 8, 8), normal(3, 3, 3, 8, 8)

    def gradients(convolve):
        def stack(x, kernels):
            return jax.lax.scan(lambda x, kernel: (convolve(x, kernel), None), x, kernels)[0]

        return jax.pmap(lambda x: value_and_gradients(stack, x, kernels))(x)

    assert_close(gradients(conv3x3), gradients(reference))


@pytest.mark.parametrize("side", [2, 23])
def test_exports_with_a_symbolic_batch(side):
    x, kernel = normal(3, side, side, 8), normal(3, 3, 8, 5)
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, ...", like=x.shape), x.dtype)
    exported = jax.export.export(jax.jit(conv3x3))(any_batch, kernel)
    assert_close(exported.call(x, kernel), reference(x, kernel))
