from functools import partial

import jax
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing.training import parallel, steps

SMALL = jb.methods.MFFD(image_widths=(8,), order=2, series_widths=(4,) * 6)
SHAPES = {"image": (12, 8), "series": (256, 1)}


@pytest.mark.skipif(jax.local_device_count() < 2, reason="one GPU")
def test_two_devices_give_one_device_s_loss_gradients_and_batch_statistics():
    rng = np.random.default_rng(0)
    graph, *abstract = nnx.split(
        nnx.eval_shape(lambda: SMALL.network(SHAPES, 3, nnx.Rngs(0))), nnx.Param, ...
    )
    state = steps.TrainState(
        *jax.tree.map(lambda a: rng.normal(0.1, 0.4, a.shape).astype("f"), abstract), None
    )
    # The halves differ in level, so that statistics taken on each device alone would be far off.
    levels = np.repeat([1, 3], 4).astype("f")
    features = {name: (rng.standard_normal((8, *shape), "f").T * levels).T for name, shape in SHAPES.items()}
    batch = features, np.eye(3, dtype="f")[rng.integers(3, size=8)]

    def run(count):
        devices = parallel.choose_devices(count)
        gradients = jax.pmap(partial(steps.gradients, graph, SMALL), parallel.AXIS, devices=devices)
        shares = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
        with jax.default_matmul_precision("highest"):
            return jax.tree.leaves(jax.device_get(gradients(parallel.replicate(state, devices), shares)))

    for one, two in zip(run(1), run(2), strict=True):
        assert np.abs(one).max() > 0
        np.testing.assert_allclose(
            two, np.concatenate([one, one]), atol=1e-4 * np.abs(one).max() + 1e-6, rtol=0
        )
