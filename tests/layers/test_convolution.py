from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxbearing import backend
from jaxbearing.layers.convolution import Conv
from jaxbearing.layers.pooling import max_pool, moving_average, overlapping_max_pool


def normal(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_same_value_and_gradients(fast, stock, *arguments):
    cotangent = normal(jax.eval_shape(stock, *arguments).shape, 1)

    @partial(jax.jit, static_argnums=0)
    def value_and_gradients(function, *arguments):
        value, pullback = jax.vjp(function, *arguments)
        return value, pullback(cotangent)

    with jax.default_matmul_precision("highest"):
        ours, theirs = (jax.tree.leaves(value_and_gradients(f, *arguments)) for f in (fast, stock))
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-5 * np.abs(expected).max(), rtol=0)


def as_function(kind, x, features, size, **options):
    graph, state = nnx.split(
        nnx.eval_shape(lambda: kind(x.shape[-1], features, size, rngs=nnx.Rngs(0), **options))
    )
    weights = jax.tree.map(lambda leaf: normal(leaf.shape, 2), state)
    return lambda weights, x: nnx.merge(graph, weights)(x), weights


def check_conv(shape, features, size, **options):
    x = normal(shape)
    (fast, weights), (stock, _) = (
        as_function(kind, x, features, size, **options) for kind in (Conv, nnx.Conv)
    )
    assert_same_value_and_gradients(fast, stock, weights, x)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 21, 2), 5, {"strides": 2}),
        ((2, 16, 16, 8), (3, 3), {}),
        ((1, 8, 9, 2), (3, 3), {"feature_group_count": 2}),
    ],
    ids=["1-D", "Winograd", "depthwise by shifts"],
)
def test_the_forms_with_a_gradient_of_their_own_have_forward_mode_and_a_hessian(shape, size, options):
    x = normal(shape)

    def derivatives(kind):
        function, weights = as_function(kind, x, 2, size, **options)

        def loss(gains):
            moved = jax.tree.map(lambda w: w + gains[0] * jnp.cos(w), weights)
            return jnp.mean(function(moved, x + gains[1] * np.cos(x)) ** 2)

        with backend.own_forms(), jax.default_matmul_precision("highest"):
            return jax.jit(lambda gains: (jax.jacfwd(loss)(gains), jax.hessian(loss)(gains)))(normal(2))

    chex.assert_trees_all_close(derivatives(Conv), derivatives(nnx.Conv), rtol=1e-4)


HALVING = {"strides": 2, "padding": 2}
FAST_FORMS = {
    "table 1, layer 2": ((2, 100, 1), 32, 32, {}),
    "table 1, layer 5": ((2, 101, 4), 32, 16, {"strides": 2}),
    "stride beyond the kernel": ((2, 66, 3), 5, 3, {"strides": 4}),
    "pointwise": ((2, 5, 6, 3), 4, (1, 1), {}),
    "patches with a remainder": ((2, 9, 14, 2), 4, (4, 4), {"strides": 4, "padding": "VALID"}),
    "3x3": ((2, 6, 5, 3), 4, (3, 3), {}),
    "7x7, stride 2": ((2, 9, 12, 1), 4, (7, 7), {"strides": 2, "padding": 3}),
    "3x3, stride 2, with taps that meet only padding": (
        (2, 1, 2, 3),
        4,
        (3, 3),
        {"strides": 2, "padding": 1},
    ),
    "1x1, stride 2": ((2, 4, 7, 3), 4, (1, 1), {"strides": 2}),
    "5x5 without padding": ((2, 8, 6, 2), 3, (5, 5), {"padding": "VALID"}),
    "depthwise, dense": ((2, 3, 8, 5), 5, (7, 7), {"feature_group_count": 5}),
    "depthwise, dense, stride 2": ((2, 4, 7, 3), 3, (5, 5), {"feature_group_count": 3, **HALVING}),
    "depthwise, by shifts": ((2, 8, 9, 3), 3, (3, 3), {"feature_group_count": 3}),
    "depthwise, by shifts, stride 2": ((2, 12, 13, 2), 2, (5, 5), {"feature_group_count": 2, **HALVING}),
    "depthwise, even period": ((2, 8, 31, 3), 3, (7, 7), {"feature_group_count": 3}),
    "depthwise, odd period": ((2, 13, 10, 3), 3, (3, 7), {"feature_group_count": 3}),
    "depthwise, thinner than the kernel": ((1, 2, 40, 2), 2, (7, 7), {"feature_group_count": 2}),
}
LEFT_TO_LAX = {
    "dilated": ((2, 20, 3), 4, 3, {"kernel_dilation": 2}),
    "grouped": ((2, 5, 5, 4), 4, (3, 3), {"feature_group_count": 2}),
}


@pytest.mark.parametrize("name", FAST_FORMS | LEFT_TO_LAX)
def test_conv_equals_flax_s_in_value_and_gradients(name):
    *arguments, options = (FAST_FORMS | LEFT_TO_LAX)[name]
    check_conv(*arguments, **options)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [((12, 500, 3), 1, {}), ((4, 66, 65, 2), (2, 2), {"strides": 2, "padding": "VALID"}), ((3, 9, 2), 3, {})],
    ids=["pointwise", "patches", "lax"],
)
def test_an_accelerator_s_conv_equals_flax_s(shape, size, options):
    with backend.forms("accelerator"):
        check_conv(shape, 4, size, **options)


@settings(max_examples=6)
@given(
    taps=st.integers(1, 12),
    extra=st.integers(0, 30),
    stride=st.integers(1, 5),
    padding=st.sampled_from(["SAME", "VALID", "CAUSAL", [(13, 2)]]),
)
def test_any_1d_conv_equals_flax_s(taps, extra, stride, padding):
    check_conv((2, taps + extra, 2), 3, taps, strides=stride, padding=padding)


@settings(max_examples=5)
@given(
    size=st.tuples(st.integers(1, 4), st.integers(2, 4)),
    extra=st.tuples(st.integers(0, 3), st.integers(0, 3)),
    strides=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    padding=st.sampled_from(["SAME", "VALID", [(0, 0), (1, 0)]]),
)
def test_any_2d_conv_equals_flax_s(size, extra, strides, padding):
    check_conv((2, *np.add(size, extra), 2), 3, size, strides=strides, padding=padding)


@pytest.mark.parametrize("name", FAST_FORMS)
def test_in_bfloat16_too_a_cpu_gets_the_fast_form_and_a_gpu_one_product_or_lax_s_convolution(name):
    shape, features, size, options = FAST_FORMS[name]
    function, weights = as_function(Conv, normal(shape), features, size, dtype="bfloat16", **options)
    gradient = jax.jit(jax.grad(lambda *arguments: (function(*arguments) ** 2).sum(), (0, 1)))
    cpu, cuda = (jax.export.export(gradient, platforms=[p])(weights, normal(shape)) for p in ("cpu", "cuda"))
    assert "stablehlo.convolution" not in cpu.mlir_module()
    is_one_product = name in ("pointwise", "patches with a remainder")
    assert ("stablehlo.convolution" in cuda.mlir_module()) != is_one_product
    assert ("dot_general" in cuda.mlir_module()) == is_one_product


@pytest.mark.parametrize(
    ("length", "size", "platform"), [(100, 32, "cpu"), (9, 32, "cpu"), (20, 7, "cpu"), (9, 4, "accelerator")]
)
def test_moving_average_equals_flax_s_pool(length, size, platform):
    stock = partial(nnx.avg_pool, window_shape=(size,), strides=(1,), padding="SAME")
    with backend.forms(platform):
        assert_same_value_and_gradients(partial(moving_average, size=size), stock, normal((2, length, 3)))


@pytest.mark.parametrize("shape", [(2, 13, 3), (2, 6, 7, 3)])
def test_max_pool_equals_flax_s_even_on_ties(shape):
    two = (2,) * (len(shape) - 2)
    assert_same_value_and_gradients(max_pool, lambda x: nnx.max_pool(x, two, two), normal(shape).round())


@pytest.mark.parametrize("platform", ["cpu", "accelerator"])
def test_overlapping_max_pool_equals_flax_s_even_on_ties(platform):
    stock = partial(nnx.max_pool, window_shape=(3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
    with backend.forms(platform):
        assert_same_value_and_gradients(overlapping_max_pool, stock, normal((2, 6, 7, 3)).round() - 2)
