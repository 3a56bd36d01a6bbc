from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing.errors import ArgumentError, DataError, TrainingError
from jaxbearing.training.loop import learning_rates
from tests.toy import Toy, tones

TWO_DEVICES = pytest.param(2, marks=pytest.mark.skipif(jax.local_device_count() < 2, reason="one GPU"))


def weights_of(model):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(nnx.state(model.network, nnx.Param))])


@pytest.fixture(scope="module")
def model():
    return jb.fit(Toy(), tones())


def test_a_model_labels_new_recordings_at_any_rate_and_channel_name(model):
    for recording in tones(seed=1) + tones(sample_rate=2500, seed=2):
        prediction = model.predict(replace(recording, channels={"other": recording.channels["x"]}))
        assert prediction.label == recording.label
        assert sum(prediction.probabilities.values()) == pytest.approx(1)
        assert prediction.times[:2].tolist() == [0, 0.032]


def test_the_same_seed_gives_the_same_weights(model):
    assert np.array_equal(weights_of(jb.fit(Toy(), tones())), weights_of(model))
    assert not np.allclose(weights_of(jb.fit(Toy(), tones(), seed=1)), weights_of(model))


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_unit_and_the_offset_of_the_data_do_not_matter(model, unit):
    rescaled = [replace(r, channels={"x": unit * (r.channels["x"] + 1e4)}) for r in tones()]
    got = jb.fit(Toy(), rescaled).predict(rescaled[0]).window_probabilities
    np.testing.assert_allclose(got, model.predict(tones()[0]).window_probabilities, atol=1e-3)


def test_mixed_rates_are_brought_to_the_lowest():
    assert jb.fit(Toy(), [tones(sample_rate=4000)[0], *tones()[1:]]).sample_rate == 1000


@pytest.mark.parametrize("devices", [1, TWO_DEVICES])
@pytest.mark.parametrize("batch_size", [7, 500])
def test_every_test_window_is_scored_once_and_as_if_alone(batch_size, devices):
    method = Toy(hop=11, recipe=replace(Toy.recipe, batch_size=batch_size))
    result = jb.evaluate(method, tones(), devices=devices)
    test = result.split.test
    assert len(test) == sum(scores.windows for scores in result.scores.per_class.values()) == 174
    alone = np.concatenate([result.model.score(test[i : i + 1]).logits for i in range(len(test))])
    np.testing.assert_allclose(result.output.logits, alone, atol=1e-4)


def test_nothing_on_the_validation_or_test_side_reaches_the_model():
    def louder_end(recording):
        x = recording.channels["x"]
        return replace(recording, channels={"x": np.where(np.arange(len(x)) < 0.7 * len(x), x, 50 * x[::-1])})

    plain, changed = (jb.evaluate(Toy(), data).model for data in (tones(), map(louder_end, tones())))
    assert plain.scaling == changed.scaling
    assert np.array_equal(weights_of(plain), weights_of(changed))


def test_a_faults_target_answers_each_type_apart():
    def data(seed):
        inner, outer, other = tones(seed=seed)
        both = {"x": inner.channels["x"] + outer.channels["x"]}
        return [
            inner,
            outer,
            replace(other, faults=()),
            replace(inner, channels=both, faults=("inner", "outer")),
        ]

    model = jb.fit(Toy(target="faults"), data(0))
    assert [model.predict(r).label for r in data(1)] == ["inner", "outer", "healthy", "inner+outer"]


def test_augmentation_adds_noise_at_the_stated_ratio_and_the_draws_are_learned_from(model):
    method = Toy(recipe=replace(Toy.recipe, draws=2, noise_db=(6.0, 6.0)))
    x = jnp.asarray(tones()[0].channels["x"], jnp.float32)[None, None]
    assert 20 * np.log10(x.std() / (method.augment(x, jax.random.key(0)) - x).std()) == pytest.approx(
        6, abs=0.3
    )
    assert jb.fit(method, tones()).scaling.means["spectrum"][1] > 1.1 * model.scaling.means["spectrum"][1]


def test_a_method_sees_each_window_s_rate_rpm_and_orders():
    @dataclass(frozen=True, kw_only=True)
    class Physical(Toy):
        needs_physics = True

        def features(self, windows, context):
            return {"spectrum": jnp.column_stack([context.sample_rate, context.rpm, context.orders])}

    geometry = jb.Geometry(8, 1, 4)
    known = [replace(r, rpm=600, geometry=geometry) for r in tones()]
    assert jb.fit(Physical(), known, epochs=1).scaling.means["spectrum"] == [1000, 600, 5, 3, 3.75, 0.375]
    with pytest.raises(DataError, match=r"tone 1: .* needs the rpm"):
        jb.fit(Physical(), tones())


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(TrainingError, match="finite in epoch 1: lower the learning rate"):
        jb.fit(Toy(recipe=jb.Recipe(learning_rate=1e38)), tones())


def test_the_rate_warms_up_and_decays_as_the_recipe_says():
    rates = learning_rates(Toy(recipe=jb.Recipe(learning_rate=1.0)).recipe, 100)
    assert (rates[0], rates[10], rates[55], rates[-1]) == pytest.approx((1 / 11, 1, 0.5, 0), abs=1e-3)
    assert set(learning_rates(jb.Recipe(learning_rate=1.0, decay=False, warmup=0), 5)) == {1}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jb.fit(Toy(), []), DataError, "got none"),
        (lambda: jb.fit(Toy(), tones()[:1]), DataError, "two or more classes"),
        (lambda: jb.fit(Toy(), [replace(r, label=None) for r in tones()]), DataError, "tone 1 has no label"),
        (lambda: jb.fit(Toy(window=4000), tones()), DataError, "fewer than one window of 4000"),
        (lambda: jb.fit(Toy(), tones(), devices=99), ArgumentError, "devices must be from 1 to .*got 99"),
        (lambda: jb.fit(Toy(), tones(), epochs=0), ArgumentError, "epochs must be"),
        (lambda: jb.fit(Toy(), tones(), seed=-1), ArgumentError, "seed must be"),
        (lambda: jb.fit(Toy(), tones(), channels=["x", "y"]), ArgumentError, "reads 1 to 1"),
        (lambda: jb.fit(Toy, tones()), ArgumentError, "a Method value"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_silent_recording_gets_no_label(model):
    with pytest.raises(DataError, match="is silent"):
        model.predict(jb.Recording({"x": np.full(100, 3.0)}, 2000))


def test_bfloat16_rounds_the_products_and_keeps_a_float32_model(model):
    rounded = jb.fit(Toy(recipe=replace(Toy.recipe, precision="bfloat16")), tones())
    assert {
        leaf.dtype.name
        for leaf in jax.tree.leaves(nnx.state(rounded.network, nnx.Param, nnx.BatchStat, ...)[:2])
    } == {"float32"}
    assert rounded.network.head.dtype is None
    assert 1e-5 < np.median(np.abs(weights_of(rounded) - weights_of(model))) < 0.02
    assert [rounded.predict(r).label for r in tones(seed=1)] == ["inner", "outer", "ball"]
