import chex
import jax
import numpy as np
import pytest
from flax import nnx

from jaxbearing import backend
from jaxbearing.layers.normalisation import BatchNorm, LayerNorm

X, WEIGHTS = np.random.default_rng(0).standard_normal((2, 2, 12, 7, 3), np.float32)  # on two devices


def output_state_and_gradients(kind, x, **options):
    graph, parameters, statistics = nnx.split(kind(3, rngs=nnx.Rngs(0), **options), nnx.Param, ...)
    parameters = jax.tree.map(lambda leaf: leaf + np.float32([0.5, -2, 1]), parameters)

    def loss(parameters, x, weights):
        norm = nnx.merge(graph, parameters, statistics, copy=True)
        y = norm(x)
        return (y * weights).sum(), (y, nnx.state(norm, nnx.BatchStat))

    gradient = jax.vmap(jax.grad(loss, (0, 1), has_aux=True), (None, 0, 0), axis_name="devices")
    return jax.tree.leaves(jax.jit(gradient)(parameters, x, WEIGHTS))


@pytest.mark.parametrize("platform", ["cpu", "accelerator"])
@pytest.mark.parametrize(
    ("ours", "flax_s", "offset", "options"),
    [
        (BatchNorm, nnx.BatchNorm, 1, {"momentum": 0.9}),
        (BatchNorm, nnx.BatchNorm, 300, {"use_fast_variance": False, "axis_name": "devices"}),
        (BatchNorm, nnx.BatchNorm, 1, {"use_running_average": True}),
        (LayerNorm, nnx.LayerNorm, 1, {}),
    ],
)
def test_a_norm_equals_flax_s_in_output_statistics_and_gradients(platform, ours, flax_s, offset, options):
    with backend.forms(platform):
        found = output_state_and_gradients(ours, X + offset, **options)
    expected = output_state_and_gradients(flax_s, X + offset, **options)
    chex.assert_trees_all_equal_shapes_and_dtypes(found, expected)
    for ours_part, flax_part in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours_part, flax_part, atol=1e-4 * np.abs(flax_part).max())
