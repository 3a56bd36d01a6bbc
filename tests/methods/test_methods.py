from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing.errors import ArgumentError
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.training import parallel, steps
from jaxbearing.training.targets import TARGETS

METHODS = {
    "mffd": MFFD(),
    "mffd paper": MFFD.paper(),
    "mffd series alone, no SSA": MFFD(branches=("series",), ssa_rank=None),
    "mffd image alone, order 5": MFFD(branches=("image",), order=5),
    "mtsf_fm": MTSFFM(),
    "mtsf_fm paper": MTSFFM.paper(),
    "mtsf_fm statistics alone": MTSFFM(branches=("statistics",)),
}


def inputs(method, batch=3):
    windows = np.random.default_rng(0).standard_normal((batch, method.channel_count, method.window), "f")
    return windows, jb.Context(
        np.full(batch, 12e3, "f"), np.full(batch, np.nan, "f"), np.ones((batch, 4), "f")
    )


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_keeps_the_contract(method):
    assert msgspec.json.decode(msgspec.json.encode(method), type=type(method)) == method
    features = jax.eval_shape(method.features, *inputs(method))
    shapes = {name: value.shape[1:] for name, value in features.items()}
    output = jax.eval_shape(lambda features: method.network(shapes, 7, nnx.Rngs(0))(features), features)
    assert {logits.shape for logits in (output.logits, *output.branches.values())} == {(3, 7)}
    assert output.embedding.ndim == 2


@pytest.mark.parametrize("method", [MFFD(), MTSFFM()], ids=["mffd", "mtsf_fm"])
def test_features_and_the_training_step_lower_for_cuda(method):
    features = jax.export.export(jax.jit(method.features), platforms=["cuda"])(*inputs(method))
    features = jax.tree.unflatten(features.out_tree, features.out_avals)
    network = nnx.eval_shape(
        lambda: method.network({n: v.shape[1:] for n, v in features.items()}, 2, nnx.Rngs(0))
    )
    graph, *weights = nnx.split(network, nnx.Param, ...)
    arguments = jax.eval_shape(steps.initial_state, *weights), (features, jnp.zeros((3, 2)))
    step = jax.vmap(partial(steps.step, graph, TARGETS["class"], rate=0.1), axis_name=parallel.AXIS)
    arguments = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((1, *leaf.shape), leaf.dtype), arguments)
    assert (
        "stablehlo.convolution"
        in jax.export.export(jax.jit(step), platforms=["cuda"])(*arguments).mlir_module()
    )


def test_mffd_makes_the_image_from_the_first_channel_and_the_series_from_the_last():
    method = MFFD(window=256)
    windows, context = inputs(method)
    clean = jb.ssa(windows, window=method.ssa_window, rank=method.ssa_rank)
    image = jb.spectrogram(clean[:, 0], size=method.stft_size, hop=method.stft_hop)
    features = method.features(windows, context)
    np.testing.assert_allclose(features["image"][..., 0], np.log(image + 0.05), atol=1e-4)
    np.testing.assert_allclose(features["series"][..., 0], clean[:, 1], atol=1e-5)


def test_mtsf_fm_stretches_two_images_and_stays_finite_on_silence():
    method = MTSFFM()
    windows, context = inputs(method)
    windows[2] = 0
    features = jax.jit(method.features)(windows, context)
    assert all(np.isfinite(values).all() for values in features.values())
    for index, (low, high) in enumerate(method.scale_ranges):
        modulus = np.abs(jb.cwt(windows[0, 0], np.geomspace(high, low, 32), omega0=method.omega0))
        pooled = np.sqrt(np.mean(modulus.reshape(32, 32, -1) ** 2, axis=-1))
        expected = np.clip(1.5 * pooled / pooled.max() + method.stretch_offset, 0, 1)
        np.testing.assert_allclose(features["images"][0, ..., index], expected, atol=0.03)


@pytest.mark.parametrize(
    ("method", "change"),
    [
        (MFFD(), {"branches": ("sound",)}),
        (MFFD(), {"series_widths": (8,)}),
        (MFFD(), {"hop": 0}),
        (MTSFFM(), {"image_size": 16}),
        (MTSFFM(), {"scale_ranges": ((0, 4),)}),
        (jb.Recipe(), {"shares": (0.7, 0.3, 0.0)}),
        (jb.Recipe(), {"learning_rate": float("nan")}),
    ],
)
def test_bad_settings_are_refused_by_name(method, change):
    with pytest.raises(ArgumentError, match=f"^{next(iter(change))} must be"):
        replace(method, **change)
