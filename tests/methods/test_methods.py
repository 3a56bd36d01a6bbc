from dataclasses import dataclass, replace
from functools import partial

import jax
import msgspec
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing.errors import ArgumentError
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.base import ScikitMethod
from jaxbearing.training import parallel, steps

BUILT_IN = {name: getattr(jb.methods, name)() for name in jb.methods.__all__}
VARIANTS = {
    "mffd paper": MFFD.paper(),
    "mffd series alone, no SSA": MFFD(branches=("series",), ssa_rank=None),
    "mffd image alone, order 5": MFFD(branches=("image",), order=5),
    "mtsf_fm paper": MTSFFM.paper(),
    "mtsf_fm statistics alone": MTSFFM(branches=("statistics",)),
    "faults": jb.methods.LSTM(target="faults"),
}
METHODS = BUILT_IN | VARIANTS
TRUTH = np.zeros((3, 7), np.float32)


def inputs(method, batch=3):
    windows = np.random.default_rng(0).standard_normal((batch, method.channel_count, method.window), "f")
    return windows, jb.Context(np.full(batch, 12e3, "f"), np.full(batch, 1800, "f"), np.ones((batch, 4), "f"))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_keeps_the_contract(name):
    method, for_cuda = METHODS[name], partial(jax.export.export, platforms=["cuda"])
    assert msgspec.json.decode(msgspec.json.encode(method), type=type(method)) == method
    windows, context = inputs(method)
    assert jax.eval_shape(method.augment, windows, jax.random.key(0)).shape == windows.shape
    exported = for_cuda(jax.jit(method.features))(windows, context)
    features = jax.tree.unflatten(exported.out_tree, exported.out_avals)
    assert {(values.shape[0], values.dtype.name) for values in features.values()} == {(3, "float32")}
    if isinstance(method, ScikitMethod):
        rows, labels = np.repeat(np.eye(2), 5, axis=0), [0] * 5 + [1] * 5
        assert method.estimator(0).fit(rows, labels).predict(rows).tolist() == labels
        return

    def forward(features):
        network = method.network({n: v.shape[1:] for n, v in features.items()}, 7, nnx.Rngs(0))
        return network(features)

    if name in VARIANTS:
        output = jax.eval_shape(forward, features)
        assert {logits.shape for logits in (output.logits, *output.branches.values())} == {(3, 7)}
        return
    shapes = {key: values.shape[1:] for key, values in features.items()}
    graph, *weights = nnx.split(
        nnx.eval_shape(lambda: method.network(shapes, 7, nnx.Rngs(0))), nnx.Param, ...
    )
    state = jax.eval_shape(partial(steps.initial_state, method), *weights)
    step = jax.jit(partial(steps.step, graph, method, rates=jax.numpy.ones(1)))
    arguments = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype), (state, (features, TRUTH))
    )
    exported = for_cuda(jax.jit(parallel.over_devices(step, parallel.choose_devices(1))))(*arguments)
    assert [x.shape for x in exported.out_avals[:-1]] == [(1, *x.shape) for x in jax.tree.leaves(state)]


def test_mffd_makes_the_image_from_the_first_channel_and_the_series_from_the_last():
    method = replace(MFFD.paper(), window=256, ssa_rank=16)
    windows, context = inputs(method)
    clean = jb.ssa(windows, window=method.ssa_window, rank=method.ssa_rank)
    image = jb.spectrogram(clean[:, 0], size=method.stft_size, hop=method.stft_hop)
    features = method.features(windows, context)
    np.testing.assert_allclose(features["image"][..., 0], np.log(image + 0.05), atol=1e-4)
    np.testing.assert_allclose(features["series"][..., 0], clean[:, 1], atol=1e-5)


def test_mtsf_fm_stretches_two_images_and_stays_finite_on_silence():
    method = MTSFFM.paper()
    windows, context = inputs(method)
    windows[2] = 0
    features = jax.jit(method.features)(windows, context)
    assert all(np.isfinite(values).all() for values in features.values())
    for index, (low, high) in enumerate(method.scale_ranges):
        modulus = np.abs(jb.cwt(windows[0, 0], np.geomspace(high, low, 32), omega0=method.omega0))
        pooled = np.sqrt(np.mean(modulus.reshape(32, 32, -1) ** 2, axis=-1))
        expected = np.clip(1.5 * pooled / pooled.max() + method.stretch_offset, 0, 1)
        np.testing.assert_allclose(features["images"][0, ..., index], expected, atol=0.03)


@pytest.mark.parametrize("name", ["WDCNN", "ResNet34"])
def test_a_baseline_ignores_loudness_and_stays_finite_on_silence(name):
    windows, context = inputs(BUILT_IN[name])
    windows[1], windows[2] = 8 * windows[0], 0
    ((quiet, loud, silent),) = jax.jit(BUILT_IN[name].features)(windows, context).values()
    np.testing.assert_allclose(loud, quiet, atol=1e-5)
    assert np.isfinite(silent).all()


@pytest.mark.parametrize(
    ("method", "change"),
    [
        (MFFD(), {"branches": ("sound",)}),
        (MFFD(), {"series_widths": (8,)}),
        (MFFD(), {"hop": 0}),
        (MTSFFM(), {"image_size": 16}),
        (MTSFFM(), {"scale_ranges": ((0, 4),)}),
        (BUILT_IN["WDCNN"], {"window": 1023}),
        (BUILT_IN["LSTM"], {"frame": 33}),
        (BUILT_IN["Transformer"], {"width": 30}),
        (BUILT_IN["LeNet5"], {"frame": 64}),
        (jb.Recipe(), {"shares": (0.7, 0.3, 0.0)}),
        (jb.Recipe(), {"learning_rate": float("nan")}),
    ],
)
def test_bad_settings_are_refused_by_name(method, change):
    with pytest.raises(ArgumentError, match=f"^{next(iter(change))} must be"):
        replace(method, **change)


@pytest.mark.parametrize("name", METHODS)
def test_a_recipe_keeps_the_method_s_value_of_all_that_it_leaves_unset(name):
    method, change = METHODS[name], {"learning_rate": 0.123, "precision": "bfloat16"}
    assert replace(method, recipe=jb.Recipe(**change)).recipe == replace(method.recipe, **change)
    assert replace(method, recipe=replace(jb.Recipe(), **change)).recipe == replace(method.recipe, **change)
    if name in BUILT_IN:
        assert type(method)(recipe=jb.Recipe(**change)).recipe == replace(method.recipe, **change)


def test_the_presets_and_subclasses_have_the_recipes_that_they_state():
    @dataclass(frozen=True, kw_only=True)
    class Longer(MFFD):
        recipe: jb.Recipe = jb.Recipe(epochs=30)

    assert Longer().recipe == replace(MFFD().recipe, epochs=30)
    assert (MFFD().recipe.draws, MFFD(recipe=jb.Recipe(draws=1)).recipe.draws) == (5, 1)
    for paper in (MFFD.paper(), MTSFFM.paper()):
        assert (paper.recipe.draws, paper.recipe.min_windows) == (1, 0)
