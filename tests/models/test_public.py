"""The layers and networks as a user meets them: defaults, options, derivatives and errors."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.layers import Conv, GnBlock, GnConv
from jaxbearing.layers.normalisation import BatchNorm
from jaxbearing.models import CNN1D, RGCNN, VGG, DecisionFusion, FeatureFusion, StatisticsCNN


def built(kind, *arguments, **options):
    return nnx.eval_shape(lambda: kind(*arguments, **{"rngs": nnx.Rngs(0)} | options))


def output(kind, x, *arguments, **options):
    return jax.eval_shape(lambda x: kind(*arguments, rngs=nnx.Rngs(0), **options)(x), x)


def fusion(kind, **options):
    return kind({name: StatisticsCNN(rngs=options["rngs"]) for name in "ab"}, 3, **options)


def shapes(network):
    return jax.tree.map(jnp.shape, nnx.to_pure_dict(nnx.state(network)))


def test_the_defaults_are_the_networks_of_the_paper_presets():
    features = {"image": (33, 125, 1), "series": (2048, 1), "images": (32, 32, 2), "statistics": (13,)}
    mffd, mtsf_fm = (built(m.paper().network, features, 3) for m in (jb.methods.MFFD, jb.methods.MTSFFM))
    assert shapes(built(jb.models.RGCNN)) == shapes(mffd.branches["image"].encoders["image"])
    assert shapes(built(jb.models.VGG)) == shapes(mtsf_fm.encoders["images"])


@pytest.mark.parametrize(
    ("kind", "shape", "result"),
    [
        (partial(GnConv, 8), (2, 4, 4, 8), (2, 4, 4, 8)),
        (partial(RGCNN, widths=[8], depth=1, order=1), (2, 4, 9, 1), (2, 8)),
        (partial(CNN1D, 2, widths=[4] * 6), (2, 9, 2), (2, 4)),
        (partial(VGG, widths=[2] * 5, batch_norm=True), (2, 32, 32, 2), (2, 2)),
        (StatisticsCNN, (2, 13), (2, 192)),
    ],
)
def test_kernel_size_and_dtype_reach_every_layer_and_the_weights_stay_in_float32(kind, shape, result):
    def build():
        network = kind(kernel_size=5, dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
        return network, network(np.ones(shape))

    with backend.forms("accelerator"):  # Its forms are quicker to trace.
        network, found = nnx.eval_shape(build)
    assert (found.shape, found.dtype) == (result, jnp.bfloat16)
    convolutions = [module for _, module in nnx.iter_modules(network) if isinstance(module, Conv)]
    assert {conv.dtype for conv in convolutions} == {jnp.bfloat16}
    assert {conv.kernel_size[0] for conv in convolutions} - {1, 4} == {5}  # 4 is the RGCNN's stem
    assert {leaf.dtype for leaf in jax.tree.leaves(nnx.state(network))} == {np.dtype("float32")}


def test_an_empty_batch_has_a_gradient():
    def gradient(x):
        return jax.grad(lambda x: Conv(1, 2, 3, 2, rngs=nnx.Rngs(0))(x).sum())(x)

    assert jax.eval_shape(gradient, np.ones((0, 5, 1))).shape == (0, 5, 1)


def test_a_fusion_s_dtype_is_that_of_its_dense_layers():
    found = output(partial(fusion, DecisionFusion), dict.fromkeys("ab", np.ones((2, 13))), dtype="bfloat16")
    assert (found.logits.dtype, found.branches["a"].dtype) == (jnp.float32, jnp.bfloat16)


def test_forward_mode_through_an_accelerator_s_norms_and_sums_equals_a_central_difference():
    def build():
        rngs = nnx.Rngs(0)
        return nnx.Sequential(GnBlock(2, order=1, kernel_size=(3,), rngs=rngs), BatchNorm(2, rngs=rngs))

    graph, state = nnx.split(nnx.eval_shape(build))

    def along(step):
        weights = jax.tree.map(lambda w: jnp.sin(step + 1 + np.arange(w.size).reshape(w.shape)), state)
        return nnx.merge(graph, weights)(jnp.cos(step + np.arange(16.0).reshape(2, 4, 2) ** 2))

    run = jax.jit(lambda step: jax.jvp(along, (step,), (1.0,)), compiler_options=backend.RUNS_ONCE)
    with backend.forms("accelerator"), jax.enable_x64():
        np.testing.assert_allclose(run(0.0)[1], (run(1e-6)[0] - run(-1e-6)[0]) / 2e-6, atol=1e-6)


class Unflattened(nnx.Module):
    width = 4

    def __call__(self, x):
        return x


SERIES = np.ones((2, 1, 64), np.float32)  # as the splits give them, with channels first
STATISTICS = np.ones((2, 13), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: built(Conv, 0, 4, 3), "in_features must be a whole number from 1, got 0"),
        (lambda: built(Conv, 1, 4, (3, 0)), "kernel_size must be a list of whole numbers from 1, got (3, 0)"),
        (lambda: built(Conv, 1, 4, 3, (1, 1)), "strides must be a list of 1 whole number from 1"),
        (lambda: built(Conv, 1, 4, (3, 3), padding="CAUSAL"), "padding must be one of SAME, VALID, CIRCULAR"),
        (lambda: built(Conv, 1, 4, 3, padding=[(1, 2, 3)]), "a pair for each axis, got [(1, 2, 3)]"),
        (lambda: built(Conv, 3, 4, 3, feature_group_count=2), "a divisor of both 3 and 4, got 2"),
        (lambda: built(Conv, 1, 4, 3, dtype="int8"), "dtype must be None or a floating type"),
        (lambda: built(GnBlock, 8, dtype="half precision"), "got 'half precision'"),
        (lambda: built(GnBlock, 8, layer_scale=np.nan), "layer_scale must be a finite number"),
        (lambda: built(GnConv, 12), "order must be from 1 to 3 for 12 channels, got 4"),
        (lambda: built(CNN1D, widths=(8, 8)), "widths must be a list of 6 whole numbers from 1, got (8, 8)"),
        (lambda: built(RGCNN, depth=0), "depth must be a whole number from 1"),
        (lambda: built(VGG, (16, 32, 1)), "with 32 or more rows and columns, got (16, 32, 1)"),
        (lambda: built(StatisticsCNN, 3), "count must be 4 or more"),
        (lambda: built(FeatureFusion, {}, 3), "encoders must be a dictionary of modules by name"),
        (lambda: built(DecisionFusion, {"a": jnp.sin}, 3), "encoder 'a' must be a module with a width"),
        (lambda: output(Conv, SERIES, 1, 4, 3), "Conv takes an array [..., time, 1], got shape (2, 1, 64)"),
        (lambda: output(Conv, SERIES, 64, 4, 3, padding="VALID"), "size (3,) does not fit an input of (1,)"),
        (lambda: output(GnBlock, STATISTICS, 13, order=1), "GnBlock takes an array [..., rows, columns, 13]"),
        (lambda: built(CNN1D)(SERIES), "CNN1D takes an array [batch, time, 1], got shape (2, 1, 64)"),
        (lambda: built(RGCNN, widths=(8, 8), depth=1)(SERIES[..., None]), "with rows from 8"),
        (lambda: built(VGG)(np.ones((1, 64, 64, 2))), "VGG takes an array [batch, 32, 32, 2]"),
        (lambda: built(fusion, DecisionFusion)({"a": STATISTICS}), "holds ['a', 'b'], got ['a']"),
        (lambda: built(fusion, FeatureFusion)({"a": STATISTICS, "b": STATISTICS[:1]}), "same batch size"),
        (lambda: built(FeatureFusion, {"a": Unflattened()}, 3)({"a": SERIES}), "must give [batch, 4]"),
    ],
)
def test_a_wrong_argument_or_input_gets_one_line(call, message):
    with pytest.raises(jb.JaxbearingError, match=re.escape(message)) as caught:
        call()
    assert "\n" not in str(caught.value)
