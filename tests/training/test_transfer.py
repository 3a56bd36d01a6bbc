from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from tests.toy import Toy, ToyNetwork, tones
from tests.training.test_loop import weights_of

FROZEN = Toy(recipe=jb.Recipe(epochs=1, learning_rate=1e-12))


@pytest.fixture(scope="module")
def model():
    return jb.fit(Toy(), tones())


@pytest.fixture(scope="module")
def X():
    return jb.split(tones(seed=1), window=32).test.arrays()[0]


def test_fine_tuning_starts_from_the_model_s_weights_scaling_rate_and_order_of_classes(model):
    tuned = jb.fit(FROZEN, tones(sample_rate=2000, seed=1)[::-1], init=model)
    assert (tuned.classes, tuned.scaling, tuned.sample_rate) == (model.classes, model.scaling, 1000)
    np.testing.assert_allclose(weights_of(tuned), weights_of(model), atol=1e-6)


def test_other_classes_keep_the_classifier_s_weights_by_name(model):
    tuned = jb.fit(FROZEN, tones(("new", "ball", "inner")), init=model)
    ours, theirs = (np.asarray(each.network.head.kernel[...]) for each in (tuned, model))
    np.testing.assert_allclose(ours[:, 1:], theirs[:, [2, 0]], atol=1e-6)
    assert np.abs(ours[:, :1] - theirs).max(axis=0).min() > 0.1
    np.testing.assert_allclose(tuned.network.norm.scale[...], model.network.norm.scale[...], atol=1e-6)


def test_a_checkpoint_belongs_to_the_model_that_it_started_from(model, tmp_path):
    jb.fit(FROZEN, tones(), init=model, checkpoints=tmp_path)
    with pytest.raises(jb.DataError, match="other init"):
        jb.fit(FROZEN, tones(), checkpoints=tmp_path)


def test_a_model_of_other_features_or_layers_is_refused_by_name(model):
    @dataclass(frozen=True, kw_only=True)
    class Other(Toy):
        def network(self, shapes, classes, rngs):
            return nnx.Sequential(super().network(shapes, classes, rngs))

    for method, message in ((Toy(window=64), "has the features"), (Other(), "differs .* at dropout|head")):
        with pytest.raises(jb.ArgumentError, match=message):
            jb.fit(method, tones(), init=model)


def test_adapting_measures_the_statistics_anew_and_changes_no_weight(model):
    def other_machine(seed):  # louder, and with a tone of its own where the model expects the first class's
        hum = 3 * np.sin(2 * np.pi * np.arange(3300) / 8)
        return [replace(each, channels={"y": 50 * (each.channels["x"] + hum)}) for each in tones(seed=seed)]

    adapted = jb.adapt(model, [replace(each, label=None) for each in other_machine(1)])
    assert [model.predict(each).label for each in other_machine(2)] == ["unfamiliar"] * 3
    assert [adapted.predict(each).label for each in other_machine(2)] == ["inner", "outer", "ball"]
    assert np.array_equal(weights_of(adapted), weights_of(model))
    np.testing.assert_allclose(adapted.network.norm.mean[...], 0, atol=0.05)  # Its input is standardised.
    np.testing.assert_allclose(adapted.network.norm.var[1:], 1, atol=0.1)


def test_logits_and_embeddings_are_those_of_scoring_under_any_transformation(model, X):
    fresh = replace(model)  # Its first use is under jit.
    expected = model.score(jb.split(tones(seed=1), window=32).test.windows)
    for logits in (jax.jit(fresh.logits), fresh.logits, jax.vmap(fresh.logits)):
        np.testing.assert_allclose(logits(X), expected.logits, atol=1e-3)
    np.testing.assert_allclose(model.embed(X[3]), expected.embedding[3], atol=1e-4)
    np.testing.assert_allclose(model.network(model.features(X)).logits, expected.logits, atol=1e-4)

    direction = np.random.default_rng(0).standard_normal(X[0].shape, "f")
    gradient = jax.jit(jax.grad(lambda x: model.logits(x)[1]))(X[0])
    above, below = model.logits(np.stack([X[0] + 0.01 * direction, X[0] - 0.01 * direction]))[:, 1]
    assert float(np.sum(gradient * direction)) == pytest.approx(float(above - below) / 0.02, rel=0.02)
    with pytest.raises(jb.ArgumentError, match=r"X must be \[\.\.\., 1, 32\]"):
        model.logits(X[:, 0])


def test_a_network_that_is_changed_in_place_scores_as_it_is_saved(model, X, tmp_path):
    mine = model.with_network(model.network)
    before = mine.logits(X)
    mine.network.head.bias[...] += 1
    np.testing.assert_allclose(mine.logits(X), before + 1, atol=1e-5)
    mine.network.head = nnx.Linear(17, 3, rngs=nnx.Rngs(5))
    mine.save(tmp_path)
    np.testing.assert_allclose(mine.logits(X), jb.load_model(tmp_path, method=Toy).logits(X), atol=1e-5)
    np.testing.assert_array_equal(model.logits(X), before)
    with pytest.raises(jb.ArgumentError, match=r"differs .* at head\.bias"):
        model.with_network(ToyNetwork(17, 4, nnx.Rngs(0)))
