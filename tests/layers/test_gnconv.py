import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import ndimage, special

from jaxbearing.backend import RUNS_ONCE
from jaxbearing.errors import ArgumentError
from jaxbearing.layers.gnconv import GnBlock, GnConv


def parameter_count(build):
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(nnx.eval_shape(build), nnx.Param)))


def test_parameter_counts_follow_hornet_s_formula():
    assert parameter_count(lambda: GnConv(64, order=4, rngs=nnx.Rngs(0))) == 21_280
    assert parameter_count(lambda: GnBlock(64, order=4, rngs=nnx.Rngs(0))) == 54_752


def slow_block(block, x, order):
    def dense(conv, x):
        return x @ np.asarray(conv.kernel)[0, 0] + np.asarray(conv.bias)

    def norm(layer, x):
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return unit * np.asarray(layer.scale) + np.asarray(layer.bias)

    mix, width = block.mix, x.shape[-1] // 2 ** (order - 1)
    p, q = np.split(dense(mix.project_in, norm(block.mix_norm, x)), [width], axis=-1)
    kernels = np.asarray(mix.depthwise.kernel)[:, :, 0]
    planes = [ndimage.correlate(q[..., c], kernels[..., c], mode="constant") for c in range(q.shape[-1])]
    q = (np.stack(planes, axis=-1) + np.asarray(mix.depthwise.bias)) / 3
    for k in range(order):
        p = dense(mix.widen[k - 1], p) if k else p
        p, q = p * q[..., : p.shape[-1]], q[..., p.shape[-1] :]
    x = x + np.asarray(block.mix_scale) * dense(mix.project_out, p)
    hidden = dense(block.expand, norm(block.mlp_norm, x))
    return x + np.asarray(block.mlp_scale) * dense(block.contract, hidden * special.ndtr(hidden))


@pytest.mark.parametrize("order", [1, 2, 4, 5])
def test_block_equals_the_equations_in_numpy(order):
    rng = np.random.default_rng(order)
    graph, state = nnx.split(nnx.eval_shape(lambda: GnBlock(16, order=order, rngs=nnx.Rngs(0))))
    block = nnx.merge(graph, jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape).astype("f"), state))
    x = rng.standard_normal((1, 5, 6, 16), np.float32)
    with jax.default_matmul_precision("highest"):
        got = nnx.jit(lambda block, x: block(x))(block, x)
    np.testing.assert_allclose(got[0], slow_block(block, x[0].astype(float), order), atol=1e-4)


@pytest.mark.parametrize("order", [0, 5])
def test_an_order_that_the_width_cannot_halve_to_is_refused(order):
    with pytest.raises(ArgumentError, match=f"from 1 to 4 for 24 channels, got {order}"):
        GnConv(24, order=order, rngs=nnx.Rngs(0))


def test_a_block_for_series_equals_one_for_images_of_a_single_row():
    def output(kernel_size, shape):
        graph, state = nnx.split(
            nnx.eval_shape(lambda: GnBlock(4, order=2, kernel_size=kernel_size, rngs=nnx.Rngs(0)))
        )
        weights = jax.tree.map(
            lambda leaf: jnp.sin(np.arange(leaf.size, dtype="f")).reshape(leaf.shape), state
        )
        return nnx.merge(graph, weights)(np.cos(np.arange(48, dtype="f")).reshape(shape)).ravel()

    both = jax.jit(
        lambda: (output((3,), (2, 6, 4)), output((1, 3), (2, 1, 6, 4))), compiler_options=RUNS_ONCE
    )
    np.testing.assert_allclose(*both(), rtol=1e-4, atol=1e-4)
