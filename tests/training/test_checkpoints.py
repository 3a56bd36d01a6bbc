import json
import resource
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing import backend
from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.inference.arrays import read_arrays
from jaxbearing.methods.recipe import BASIC_RECIPE
from jaxbearing.runs.folder import workspace
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.training import Training
from jaxbearing.training import checkpoints
from jaxbearing.training.loop import no_progress
from jaxbearing.training.preparation import with_epochs
from jaxbearing.training.steps import first_state
from tests.toy import Toy, ToyNetwork, tones
from tests.training.test_loop import weights_of

SAMPLE = Path(__file__).with_name("checkpoint-0.2.0")  # never made again
METHOD = Toy(hop=12, recipe=replace(Toy.recipe, epochs=2, draws=2))  # 26 steps an epoch, in two dispatches


@pytest.fixture(autouse=True)
def always_due(monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "TIME_SHARE", np.inf)


@pytest.fixture(scope="module")
def whole():
    return run(None)


def run(folder, method=METHOD, recordings=None, seed=0, progress=no_progress):
    windows = Windows.cut(recordings or tones(), method.window, method.hop)
    return Training(method, windows, windows[::9], seed, devices=1).run(folder, progress)


def interrupt(folder, step):
    def stop(done, total, status):
        if done == step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(folder, progress=stop)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same(got, expected):
    assert np.array_equal(weights_of(got[0]), weights_of(expected[0]))
    assert got[1] == expected[1]
    first, second = (model.predict(tones()[0]).window_probabilities for model, _ in (got, expected))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(("step", "later"), [(16, [26, 42, 52]), (26, [42, 52]), (52, [])])
def test_a_stopped_run_goes_on_to_the_same_end(tmp_path, whole, step, later):
    interrupt(tmp_path, step)
    reports = []
    assert_same(run(tmp_path, progress=lambda *report: reports.append(report)), whole)
    assert [done for done, _, status in reports if status.startswith("epoch")] == later
    assert [path.name for path in tmp_path.glob("step-*")] == ["step-52"]


def test_a_gpu_s_packed_weights_are_saved_by_name_and_resume_to_the_same_end(tmp_path):
    with backend.forms("accelerator"):
        interrupt(tmp_path, 26)
        assert "now.optimizer.0.0.mu.head.kernel" in read_arrays(tmp_path / "step-26", limit=10**6)
        assert_same(run(tmp_path), run(None))


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "INTERVAL", 0)
        interrupt(folder, 16)
    return folder


class Doubled(ToyNetwork):
    def __call__(self, features):
        return super().__call__({"spectrum": 2 * features["spectrum"]})


def edited(**changes):
    """The method, as if its author had changed its code and nothing else."""
    return dataclass(frozen=True, kw_only=True)(type("Toy", (Toy,), changes))(**vars(METHOD))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, r"seed 0 \(now 1\)"),
        ({"method": with_epochs(METHOD, 3)}, r"epochs 2 \(now 3\)"),
        ({"recordings": tones(seed=1)}, "other data"),
        ({"recordings": tones(("outer", "inner", "ball"))}, "other data"),
        ({"method": edited(features=lambda m, x, c: Toy.features(m, 2 * x, c))}, "other code"),
        ({"method": edited(network=lambda m, s, n, rngs: Doubled(17, n, rngs))}, "other code"),
    ],
)
def test_changed_settings_data_or_code_do_not_resume(stopped, changes, message):
    before = contents(stopped)
    with pytest.raises(DataError, match=message):
        run(stopped, **changes)
    assert contents(stopped) == before


def sample_run(folder, method=None, progress=None):
    """MFFD, whose traced code changes with every tuning of a kernel, on stored simulated samples."""
    channels = np.load(SAMPLE.parents[1] / "inference" / "format-2" / "simulated.npz")
    recordings = [jb.Recording({"x": x}, 12_000, label=name, simulated=True) for name, x in channels.items()]
    recipe = jb.Recipe(epochs=2, learning_rate=1e-2).over(BASIC_RECIPE)
    small = {"window": 128, "hop": 32, "image_widths": (8,), "branches": ("image",), "recipe": recipe}
    method = (method or jb.methods.MFFD)(ssa_window=8, ssa_rank=4, **small)
    return jb.fit(method, recordings, devices=1, progress=progress, checkpoints=folder), recordings


def test_a_run_that_an_earlier_release_began_goes_on_to_the_end_that_it_would_have_had(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    reports = []
    with jax.default_matmul_precision("highest"):
        model, recordings = sample_run(tmp_path, progress=lambda *report: reports.append(report))
    assert (10, 20, "resuming at step 10 of 20") in reports
    assert model.predict(recordings[0]).probabilities["vibration"] == pytest.approx(0.57856, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": lambda m, x, c: Toy.features(m, 1.1 * x, c)}, "other features"),
        ({"network": lambda m, s, n, rngs: ToyNetwork(17, n + 1, rngs)}, "another network"),
    ],
)
def test_code_that_changed_along_with_the_release_does_not_resume(
    stopped, tmp_path, monkeypatch, changes, message
):
    monkeypatch.setattr("jaxbearing.runs.identity.VERSION", "next")
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    with pytest.raises(DataError, match="other code"):
        run(tmp_path, edited(**changes))
    # Without a probe, as 0.3.0 left its runs, the trainer itself notices.
    identity = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(identity | {"code": []}))
    before = contents(tmp_path)
    with pytest.raises(DataError, match=message):
        run(tmp_path, edited(**changes))
    assert contents(tmp_path) == before


def test_across_releases_the_probe_tells_an_edit_from_another_way_to_the_same_numbers(
    stopped, tmp_path, monkeypatch, whole
):
    monkeypatch.setattr("jaxbearing.runs.identity.VERSION", "next")
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    with pytest.raises(DataError, match="other code"):
        run(tmp_path, edited(network=lambda m, s, n, rngs: Doubled(17, n, rngs)))
    model, _ = run(tmp_path, edited(features=lambda m, x, c: Toy.features(m, -x, c)))
    np.testing.assert_allclose(weights_of(model), weights_of(whole[0]), atol=1e-4)


def test_leaves_are_stored_by_name_so_a_renamed_layer_is_not_taken_for_another(stopped):
    names = set(read_arrays(stopped / "step-16", limit=10**6))
    assert {
        "now.parameters.head.kernel",
        "now.optimizer.0.0.nu.norm.scale",
        "now.statistics.norm.mean",
    } <= names
    network = ToyNetwork(17, 3, nnx.Rngs(0))
    state, _ = checkpoints.Checkpoints(stopped).restored(first_state(Toy(), network), None)
    assert [part.count for part in state.optimizer[0]] == [16, 16]
    network.heads = network.head  # The same shapes in the same order.
    del network.head
    with pytest.raises(DataError, match="another network"):
        checkpoints.Checkpoints(stopped).restored(first_state(Toy(), network), None)


def test_a_damaged_checkpoint_is_named(stopped, tmp_path):
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    for path, data in contents(tmp_path / "step-16").items():
        if path.parent.name == "d":
            path.write_bytes(data[::-1])
    with pytest.raises(DataError, match="step-16 is damaged"):
        run(tmp_path)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Orbax's abandoned writes
def test_a_failed_save_leaves_the_last_good_one(stopped, tmp_path, whole):
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(DataError, match=r"cannot be written \(.*\): make room"):
            run(
                tmp_path,
                progress=lambda done, *_: (
                    done and resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
                ),
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
    assert_same(run(tmp_path), whole)


def test_a_disk_that_is_already_full_is_refused_before_the_first_step(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    with pytest.raises(DataError, match=r"checkpoints need .* MB, 0.0001 are free"):
        jb.fit(Toy(), tones(), checkpoints=tmp_path)


def test_a_folder_serves_one_run_at_a_time_and_is_free_until_work_is_saved(tmp_path):
    with (
        workspace(tmp_path, Identity.of({"size": 1}, tones())),
        pytest.raises(DataError, match="in use by another run"),
    ):
        run(tmp_path)
    with workspace(tmp_path, Identity.of({"size": 2}, tones())) as path:
        (path / "work").touch()
    moved = [replace(recording, source="elsewhere") for recording in tones()]
    with workspace(tmp_path, Identity.of({"size": 2}, moved)) as path:
        assert (path / "work").exists()


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_stranger_s_folder_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(DataError, match="already holds other work"):
        run(tmp_path)
    with pytest.raises(DataError, match="cannot be written"):
        run(tmp_path / name / "below")
    assert contents(tmp_path) == {tmp_path / name: b"{}"}
