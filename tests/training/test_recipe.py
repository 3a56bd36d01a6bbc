"""The recipe's optimiser settings and a method's own optimiser and loss, against their definitions."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from scipy import special

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.methods.targets import weights_of as class_weights_of
from jaxbearing.runs.training import Training
from jaxbearing.training import checkpoints, steps
from tests.toy import Toy, tones
from tests.training.test_loop import TWO_DEVICES, weights_of


@dataclass(frozen=True, kw_only=True)
class Own(Toy):
    """Its optimiser treats each array by itself, and its loss compares the windows of a batch."""

    def optimizer(self, schedule):
        return optax.lamb(schedule)

    def loss(self, output, truth):
        return super().loss(output, truth) + jnp.var(output.logits[:, 0] * truth[:, 0])


EVERYTHING = jb.Recipe(
    epochs=30,
    learning_rate=optax.exponential_decay(0.3, 10, 0.9),
    weight_decay=0.1,
    clip_norm=0.5,
    label_smoothing=0.3,
    class_weights={"ball": 3},
    patience=2,
)


def test_clipping_and_weight_decay_are_those_of_adamw_after_a_clip():
    rates = jnp.array([0.1, 0.05, 0.3])
    ours = steps.optimizer_of(Toy(recipe=jb.Recipe(weight_decay=0.2, clip_norm=1.5)), rates)
    theirs = optax.chain(optax.clip_by_global_norm(1.5), optax.adamw(lambda k: rates[k], weight_decay=0.2))

    def trained(optimizer):
        weights = jnp.array([3.0, -0.2])
        state = optimizer.init(weights)
        for scale in (1, 0.1, 5):
            updates, state = optimizer.update(scale * weights, state, weights)
            weights += updates
        return weights

    np.testing.assert_allclose(
        jax.jit(lambda: trained(ours))(), jax.jit(lambda: trained(theirs))(), rtol=1e-6
    )


def test_the_loss_has_its_smoothing_its_class_weights_and_each_branch():
    logits, branch = np.random.default_rng(0).standard_normal((2, 4, 3), "f")
    truth = np.eye(3, dtype="f")[[0, 0, 0, 2]]
    method = Toy(recipe=jb.Recipe(label_smoothing=0.3, class_weights=[1, 2, 5]))
    each = -sum(special.log_softmax(x, axis=1) for x in (logits, branch)) * (0.7 * truth + 0.1)
    found = method.loss(jb.Output(logits, None, {"part": branch}), truth)
    assert found == pytest.approx(np.mean(each.sum(axis=1) * [1, 1, 1, 5]), rel=1e-5)

    smoothed = 0.7 * truth + 0.15
    each = -smoothed * special.log_expit(logits) - (1 - smoothed) * special.log_expit(-logits)
    found = replace(method, target="faults").loss(jb.Output(logits, None), truth)
    assert found == pytest.approx(np.mean(each * np.where(truth, [1, 2, 5], 1)), rel=1e-5)


def test_class_weights_are_balanced_or_named():
    def weights(given):
        return list(
            class_weights_of(jb.Recipe(class_weights=given).class_weights, "ab", np.eye(2)[[0, 0, 0, 1]])
        )

    assert (weights("balanced"), weights({"b": 4}), weights(np.array([2, 3]))) == ([2 / 3, 2], [1, 4], [2, 3])
    for wrong, message in (({"c": 1}, "names"), ([1], "for each"), ("even", "balanced"), ([-1, 1], "from 0")):
        with pytest.raises(jb.ArgumentError, match=message):
            weights(wrong)


@pytest.fixture(scope="module")
def stopped_early():
    epochs = []
    return jb.evaluate(Own(recipe=EVERYTHING), tones(), devices=1, on_epoch=epochs.append), epochs


def test_early_stopping_keeps_the_best_epoch_and_the_callback_gets_every_one(stopped_early):
    result, epochs = stopped_early
    losses = [epoch.validation_loss for epoch in epochs]
    assert epochs == result.history
    assert [epoch.epoch for epoch in epochs] == list(range(1, np.argmin(losses) + 4))
    assert len(epochs) < 30
    assert epochs[1].learning_rate == pytest.approx(0.3 * 0.9**1.3)  # of seven steps an epoch
    assert epochs[-1].objective > epochs[-1].loss
    validation = result.split.validation
    truth = [result.model.classes.index(each.label) for each in validation.sources]
    found = -special.log_softmax(result.model.score(validation).logits, axis=1)[range(len(truth)), truth]
    assert found.mean() == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize("devices", [TWO_DEVICES])
def test_all_of_it_resumes_on_two_devices_to_one_device_s_weights(
    stopped_early, devices, tmp_path, monkeypatch
):
    expected, seen = stopped_early[0], []

    def stop_after_the_best(epoch):
        seen.append(epoch.epoch)
        if seen == list(range(1, len(expected.history) + 1)):
            raise KeyboardInterrupt

    def run():
        method = Own(recipe=EVERYTHING)
        return jb.evaluate(
            method, tones(), devices=devices, checkpoints=tmp_path, on_epoch=stop_after_the_best
        )

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "TIME_SHARE", np.inf)
    with pytest.raises(KeyboardInterrupt):
        run()
    for result in (run(), run()):  # The second finds it finished.
        np.testing.assert_allclose(weights_of(result.model), weights_of(expected.model), atol=5e-3)
    assert seen[len(expected.history) :] == [len(expected.history)]


@pytest.mark.parametrize(
    "edit",
    [
        {"loss": lambda self, output, truth: 2 * jb.Method.loss(self, output, truth)},
        {"optimizer": lambda self, schedule: optax.lamb(schedule, b1=0.8)},
    ],
    ids=["loss", "optimizer"],
)
def test_an_edit_to_the_loss_or_the_optimiser_makes_it_another_run(edit):
    windows = jb.split(tones(), window=32).train.windows

    def identity(hooks):
        return Training(type("Mine", (Own,), hooks)(), windows, windows[:0]).identity

    assert identity({}).difference_from(identity({})) is None
    assert identity(edit).difference_from(identity({})) == "other code"


def test_a_model_that_had_a_schedule_is_saved_with_its_values(stopped_early, tmp_path):
    stopped_early[0].model.save(tmp_path)
    recipe = jb.load_model(tmp_path, method=Own).method.recipe
    assert float(recipe.learning_rate(25)) == pytest.approx(0.3 * 0.9**2.5, rel=2e-3)
    assert replace(recipe, learning_rate=1) == replace(stopped_early[0].model.method.recipe, learning_rate=1)


def test_fit_holds_a_validation_set_out_only_to_stop_early():
    epochs = []
    jb.fit(Toy(recipe=jb.Recipe(patience=1, epochs=1)), tones(), on_epoch=epochs.append)
    jb.fit(Toy(), tones(), epochs=1, on_epoch=epochs.append)
    assert [epoch.validation_loss is None for epoch in epochs] == [False, True]
    with pytest.raises(jb.DataError, match="patience needs a validation set"):
        jb.fit(Toy(recipe=jb.Recipe(patience=1, shares=(0.8, 0, 0.2))), tones())


def test_weights_in_one_vector_as_on_a_gpu_train_alike():
    class WithoutMean(Toy):  # The mean's bin holds only rounding error, which Adam would amplify.
        def features(self, windows, context):
            return {"spectrum": super().features(windows, context)["spectrum"][:, 1:]}

    method = WithoutMean(recipe=jb.Recipe(weight_decay=0.1, clip_norm=0.5, epochs=1))
    with backend.forms("accelerator"):
        packed = jb.fit(method, tones(), devices=1)
    np.testing.assert_allclose(weights_of(packed), weights_of(jb.fit(method, tones(), devices=1)), atol=1e-4)


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ({"loss": lambda self, output, truth: truth}, "must return a scalar"),
        ({"optimizer": lambda self, schedule: nnx.Optimizer}, "must return an optax"),
    ],
)
def test_a_hook_that_returns_the_wrong_thing_is_named(hook, message):
    with pytest.raises(jb.ArgumentError, match=message):
        jb.fit(type("Wrong", (Toy,), hook)(), tones())
