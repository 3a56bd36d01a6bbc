from dataclasses import dataclass, replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError, TrainingError
from jaxbearing.inference.forward import host_features
from jaxbearing.runs.feature_cache import FeatureCache
from jaxbearing.runs.training import Training
from jaxbearing.training import parallel, stores, table
from jaxbearing.training.feed import epoch_picks
from jaxbearing.training.loop import train
from jaxbearing.training.stepper import SCHEDULE_LENGTH
from jaxbearing.training.table import FeatureTable
from tests.toy import Toy, tones
from tests.training.test_loop import TWO_DEVICES, weights_of

AUGMENTED = Toy(recipe=replace(Toy.recipe, draws=2))


@dataclass(frozen=True, kw_only=True)
class Tapered(Toy):
    """The setting shows only in one entry of a large constant."""

    dent: float = 1.0

    def features(self, windows, context):
        taper = np.ones((self.window, 64), np.float32)
        taper[17, 33] = self.dent
        return super().features(windows * jnp.asarray(taper).mean(axis=1)[None, None], context)


def cut(recordings=None):
    return Windows.cut(recordings or tones(), 32, 32)


def training(method, windows, seed=0, devices=1):
    return Training(method, windows[::2], windows[1::2], seed, devices)


def run(method, windows, seed=0, devices=1, **options):
    return training(method, windows, seed, devices).run(**options)


@given(st.integers(1, 300), st.sampled_from([1, 2, 4]), st.integers(1, 9), st.integers(0, 9))
def test_an_epoch_uses_every_window_and_a_process_only_its_own(windows, processes, width, epoch):
    order, draws = epoch_picks(windows, 3, processes * width, 0, epoch)
    assert order.shape == draws.shape == (-(-windows // (processes * width)), processes * width)
    assert set(order.ravel()) == set(range(windows))
    assert set(draws.ravel()) <= {0, 1, 2}
    for process, own in enumerate(np.split(order, processes, axis=1)):
        first, stop = process * windows // processes, (process + 1) * windows // processes
        assert first <= own.min() <= own.max() < stop + (windows < processes * width)


def test_plentiful_data_keeps_an_augmented_draw():
    def draws(asked, windows):
        return table.copies_of(Toy(recipe=jb.Recipe(draws=asked)), range(windows))

    assert [draws(4, 100), draws(4, 10_000), draws(4, 10**6), draws(1, 10**6)] == [4, 3, 2, 1]


def test_statistics_are_those_of_the_chosen_windows_alone():
    whole = FeatureTable.for_any_split(Toy(), cut(), 0, parallel.choose_devices(1))
    values = host_features(Toy(), cut()[:150], [1.0])["spectrum"].astype(float)
    scaling = whole[:150].scaling()
    np.testing.assert_allclose(scaling.means["spectrum"], values.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(scaling.deviations["spectrum"][1:], values.std(axis=0)[1:], rtol=1e-12)


def test_windows_outside_a_split_do_not_reach_its_model():
    def model(level):
        louder = replace(tones()[0], channels={"x": level * tones(seed=5)[0].channels["x"]})
        whole = FeatureTable.for_any_split(AUGMENTED, cut([*tones(), louder]), 0, parallel.choose_devices(1))
        inside = whole.windows.owners < 3
        return train(AUGMENTED, whole[inside], whole[~inside], seed=0)[0]

    plain, changed = model(1), model(50)
    assert plain.scaling == changed.scaling
    assert np.array_equal(weights_of(plain), weights_of(changed))
    assert [plain.predict(r).label for r in tones(seed=1)] == ["inner", "outer", "ball"]


@pytest.mark.parametrize(
    ("method", "recordings", "seed", "same"),
    [
        (Tapered(recipe=replace(AUGMENTED.recipe, epochs=1)), tones(), 0, True),
        (Tapered(recipe=AUGMENTED.recipe, dent=2.0), tones(), 0, False),
        (Tapered(recipe=replace(AUGMENTED.recipe, noise_db=(0.0, 1.0))), tones(), 0, False),
        (Tapered(recipe=replace(AUGMENTED.recipe, draws=3)), tones(), 0, False),
        (Tapered(recipe=AUGMENTED.recipe), tones(seed=1), 0, False),
        (Tapered(recipe=AUGMENTED.recipe), [replace(r, rpm=60) for r in tones()], 0, False),
        (Tapered(recipe=AUGMENTED.recipe), tones(), 1, False),
    ],
)
def test_features_are_reused_only_where_they_would_be_the_same(method, recordings, seed, same):
    cache = FeatureCache()
    first, _ = cache.tables(training(Tapered(recipe=AUGMENTED.recipe), cut()[:80]))
    second, _ = cache.tables(training(method, cut(recordings)[:80], seed))
    assert (second.shards is first.shards) == same


def test_shared_or_spilled_features_give_the_same_run(monkeypatch):
    expected, history = run(AUGMENTED, cut())
    monkeypatch.setattr(backend, "table_bytes", lambda device: 1000)
    cache = FeatureCache()
    for _ in range(2):
        model, again = run(AUGMENTED, cut(), tables=cache.tables)
        assert np.array_equal(weights_of(model), weights_of(expected))
        assert again == history
    spilled = cache.tables(training(AUGMENTED, cut()))
    assert all(isinstance(side.shards[0].stores["spectrum"], stores.DiskRows) for side in spilled)


def test_a_disk_without_room_for_the_features_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(TrainingError, match=rf"{tmp_path} cannot hold 4e\+09 GB .* set TMPDIR"):
        stores.DiskRows((10**9, 10**9), jax.devices()[0])


def test_another_seed_and_number_of_windows_compile_nothing(caplog):
    run(Toy(), cut())
    with jax.log_compiles():
        run(Toy(), cut()[:-37], seed=1)
    assert "Compiling" not in caplog.text


def test_the_validation_figures_are_means_over_its_windows():
    windows = Windows.cut(tones(), 32, 8)
    model, history = run(Toy(), windows)
    chances = jax.nn.softmax(model.score(windows[1::2]).logits)
    of_truth = np.asarray(chances)[np.arange(len(chances)), windows.owners[1::2]]
    assert history[-1].validation_loss == pytest.approx(-np.log(of_truth).mean(), abs=1e-6)
    assert history[-1].validation_accuracy == np.mean(chances.argmax(axis=1) == windows.owners[1::2])


@pytest.mark.skipif(jax.local_device_count() < 2, reason="one GPU")
def test_two_devices_learn_what_one_does_with_dropout_too():
    one, two = (weights_of(jb.fit(Toy(), tones(), devices=count)) for count in (1, 2))
    np.testing.assert_allclose(two, one, atol=2e-3)


@pytest.mark.skipif(jax.local_device_count() < 2, reason="one GPU")
def test_each_device_holds_the_features_of_its_own_half():
    whole, halves = (
        FeatureTable.for_training(AUGMENTED, cut(), 0, parallel.choose_devices(n)) for n in (1, 2)
    )
    assert [shard.span for shard in halves.shards] == [range(160), range(128, 309)]
    for shard in halves.shards:
        assert halves.read(shard, halves.share_of(shard), 1)["spectrum"].devices() == {shard.device}
    for copy in (0, 1):
        chex.assert_trees_all_equal(halves.on_host(copy), whole.on_host(copy))


@pytest.mark.parametrize("devices", [1, TWO_DEVICES])
def test_a_gpu_s_batches_and_loop_train_the_model_that_a_cpu_s_do(devices):
    """Many blocks to a batch, packed weights, surplus steps that are discarded, and a loss seldom read."""
    windows, results, reports = Windows.cut(tones(), 32, 8), [], []
    for platform in ("cpu", "accelerator"):
        reports.clear()
        with backend.forms(platform):
            model, history = run(AUGMENTED, windows, devices=devices, progress=lambda *r: reports.append(r))
            probabilities = model.predict(tones()[0]).window_probabilities
        losses = [(epoch.loss, epoch.validation_loss) for epoch in history]
        results.append((weights_of(model), np.array(losses), probabilities))
    chex.assert_trees_all_close(*results, atol=1e-3)
    assert [done for done, _, status in reports if status.startswith("epoch")] == [20, 40, 60, 80]


def test_windows_go_up_once_and_no_feature_passes_through_the_host(monkeypatch):
    uploads, device_put = [], jax.device_put

    def recorded(tree, *arguments, **options):
        uploads.extend(np.shape(leaf) for leaf in jax.tree.leaves(tree) if isinstance(leaf, np.ndarray))
        return device_put(tree, *arguments, **options)

    monkeypatch.setattr(backend, "batching", lambda: backend.GPU_BATCHING)
    monkeypatch.setattr(jax, "device_put", recorded)
    run(AUGMENTED, cut())
    larger_than_a_context = [shape for shape in uploads if np.prod(shape) > 4 * 2048]
    assert larger_than_a_context == [(2048, 1, 32)] * 2 + [(1, SCHEDULE_LENGTH)]  # two sets, and the rates


def test_training_validation_scoring_and_predict_share_one_trace_of_the_features():
    @dataclass(frozen=True, kw_only=True)
    class Counted(Toy):
        @chex.assert_max_traces(n=2)  # one for batches, and one for predict's smaller batches
        def features(self, windows, context):
            return super().features(windows, context)

    result = jb.evaluate(Counted(recipe=AUGMENTED.recipe), tones())
    assert result.model.predict(tones(seed=1)[0]).label == "inner"


@pytest.mark.parametrize("first", [64, 2400, 3000], ids=["training", "validation", "test"])
def test_a_feature_that_is_not_finite_is_named_with_its_recording_in_every_set(first):
    @dataclass(frozen=True, kw_only=True)
    class Logarithmic(Toy):
        def features(self, windows, context):
            return {"spectrum": jnp.log(super().features(windows, context)["spectrum"][:, 1:])}

    recordings = tones()
    recordings[1].channels["x"][first : first + 64] = 0
    with pytest.raises(DataError, match="tone 2: the feature 'spectrum' is not finite"):
        jb.evaluate(Logarithmic(), recordings)
