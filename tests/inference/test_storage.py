import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.signal import resample_poly

import jaxbearing as jb
from jaxbearing.errors import DataError
from jaxbearing.inference import storage
from jaxbearing.methods.base import settings_of
from jaxbearing.methods.stored import completed
from tests.toy import Toy, tones

SAMPLES = Path(__file__).parent / "format-1"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = jb.fit(Toy(hop=16), tones(["内圈", "b", "c"]), devices=min(2, jax.local_device_count()))
    folder = tmp_path_factory.mktemp("saved") / "model"
    model.save(folder)
    return model, folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved[1], tmp_path / "copy")


@pytest.mark.parametrize("method", [Toy, Toy()])
def test_a_loaded_model_has_the_stored_settings_and_gives_the_same_predictions(saved, method, monkeypatch):
    model, folder = saved
    monkeypatch.chdir(folder.parent)
    loaded = jb.load_model("model", method=method)
    assert (loaded.method, loaded.classes, loaded.simulated) == (Toy(hop=16), ("内圈", "b", "c"), True)
    before, after = (m.predict(tones(seed=5)[0]).window_probabilities for m in (model, loaded))
    assert np.array_equal(before, after)
    assert (loaded.familiarity, loaded.sharp_filter) == (model.familiarity, True)


@pytest.mark.parametrize("name", ["mffd", "mtsf_fm"])
def test_models_stored_in_format_1_still_give_their_predictions(name):
    """The samples were trained on simulated data, and are never made again."""
    expected = json.loads((SAMPLES / "expected.json").read_text())[name]
    recording = jb.Recording(dict(np.load(SAMPLES / "simulated.npz")), 12_000)
    with jax.default_matmul_precision("highest"):
        model = jb.load_model(SAMPLES / name)
        assert model.predict(recording).probabilities == pytest.approx(expected, abs=2e-3)
        assert (model.method.recipe.noisy, model.method.recipe.draws) == (1, 1)  # not today's method's
        # Another rate still goes through SciPy's own filter.
        fast = {name: np.repeat(x - x.mean(), 2) for name, x in recording.channels.items()}
        slow = {name: resample_poly(x, 1, 2) for name, x in fast.items()}
        got, expected = (model.predict(r) for r in (jb.Recording(fast, 24_000), jb.Recording(slow, 12_000)))
    np.testing.assert_allclose(got.window_probabilities, expected.window_probabilities, atol=1e-4)


@pytest.mark.parametrize("name", ["mffd", "mtsf_fm", "envelope"])
def test_models_stored_in_format_2_still_give_their_predictions(name):
    """The samples were trained on simulated data, and are never made again."""
    samples = SAMPLES.with_name("format-2")
    expected = json.loads((samples / "expected.json").read_text())[name]
    geometry = jb.Geometry(9, 0.3126, 1.537)
    recording = jb.Recording(dict(np.load(samples / "simulated.npz")), 12_000, rpm=1800, geometry=geometry)
    with jax.default_matmul_precision("highest"):
        assert jb.load_model(samples / name).predict(recording).probabilities == pytest.approx(
            expected, abs=2e-3
        )


def test_every_setting_that_is_newer_than_format_2_has_its_earlier_value():
    """A stored model would silently take a new setting's default: give it its old value on loading."""
    for name, settings in json.loads((SAMPLES.with_name("format-2") / "settings.json").read_text()).items():
        kind = getattr(jb.methods, name)
        today = settings_of(kind()).keys() - {"needs_physics"}
        assert completed(kind, dict.fromkeys(settings), 2).keys() == today


def test_a_method_of_one_s_own_must_be_passed(saved):
    with pytest.raises(DataError, match="not built in: pass it as method=Toy"):
        jb.load_model(saved[1])
    with pytest.raises(DataError, match="holds a Toy model, not a MFFD"):
        jb.load_model(saved[1], method=jb.methods.MFFD)


def test_a_user_s_method_is_never_taken_for_the_built_in_of_its_name(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class MFFD(Toy):
        pass

    jb.fit(MFFD(), tones(), epochs=1).save(tmp_path)
    with pytest.raises(DataError, match="not built in"):
        jb.load_model(tmp_path)


def test_a_folder_that_cannot_be_made_is_a_data_error(saved, tmp_path):
    with pytest.raises(DataError, match="cannot be written"):
        jb.load_model(saved[1], method=Toy).save(tmp_path / "new" / ("x" * 300))


def test_a_model_does_not_tell_where_it_was_saved(saved):
    files = [path for path in saved[1].rglob("*") if path.is_file()]
    assert len(files) > 3
    assert not [path for path in files if bytes(saved[1].parent) in path.read_bytes()]


def test_saving_never_overwrites(saved, copy):
    before = (copy / "model.json").read_bytes()
    for taken in (copy, copy / "model.json"):
        with pytest.raises(DataError, match="never overwritten"):
            saved[0].save(taken)
    assert (copy / "model.json").read_bytes() == before


def edit(folder, **changes):
    path = folder / "model.json"
    entries = json.loads(path.read_bytes()) | changes
    path.write_text(json.dumps(entries | {"sha256": storage._seal(entries)}))


def change_a_digit(folder):
    path = folder / "model.json"
    path.write_bytes(path.read_bytes().replace(b"1000.0", b"1080.0"))


def flip_a_bit(folder):
    for path in (folder / "weights").rglob("d/*"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)


def cut_weights(folder):
    for path in (folder / "weights").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "model.json cannot be read"),
        (lambda folder: (folder / "model.json").write_text('{"format_v'), "model.json is damaged"),
        (lambda folder: edit(folder, format_version=4), "format 4, newer than"),
        (lambda folder: (folder / "model.json").write_text("[" * 10**5), "model.json is damaged"),
        (lambda folder: os.truncate(folder / "model.json", 2**33), "at most 16 MiB"),
        (change_a_digit, "checksum does not match"),
        (lambda folder: edit(folder, channels=["x", "y"]), "scaling does not fit"),
        (lambda folder: edit(folder, shapes={"spectrum": [10**9]}), "scaling does not fit"),
        (lambda folder: edit(folder, familiarity={"exemplars": "AAAA", "scatter": 1}), "its familiarity"),
        (lambda folder: (folder / "weights/manifest.ocdbt").unlink(), "weights is missing or damaged"),
        (flip_a_bit, "weights is missing or damaged"),
        (lambda folder: edit(folder, classes=["a", "b"]), "weights does not fit"),
        (lambda folder: edit(folder, settings={"window": "wide"}), "settings that Toy does not accept"),
        (lambda folder: edit(folder, weights_sha256="0"), "weights is missing or damaged"),
        (lambda folder: shutil.rmtree(folder / "weights"), "weights is missing or damaged"),
        (cut_weights, "weights is missing or damaged"),
    ],
)
def test_a_damaged_model_is_refused_by_name(copy, damage, message, capfd, caplog):
    damage(copy)
    with pytest.raises(DataError, match=message):
        jb.load_model(copy, method=Toy)
    assert not capfd.readouterr().err + caplog.text


@pytest.mark.parametrize(
    ("forged", "message"),
    [
        ({"image_depth": 2**24}, "does not fit"),
        ({"image_widths": [2**23, 2**24]}, "does not fit"),
        ({"order": 2**24}, "does not fit"),
        ({"window": 10**12}, "over the limit"),
    ],
)
def test_forged_settings_cannot_make_loading_endless(tmp_path, forged, message):
    folder = shutil.copytree(SAMPLES / "mffd", tmp_path / "copy")
    edit(folder, settings=json.loads((folder / "model.json").read_bytes())["settings"] | forged)
    with pytest.raises(DataError, match=message):
        jb.load_model(folder)


def test_weights_past_the_limit_are_not_read(saved):
    with pytest.raises(DataError, match="the limit for a model"):
        storage.read_arrays(saved[1] / "weights", limit=100)


def test_a_model_saved_on_two_devices_loads_on_one_and_runs_no_orbax(saved):
    script = """
import json, sys, jax, jaxbearing as jb
from jaxbearing.methods.base import settings_of
from tests.toy import Toy, tones
probabilities = jb.load_model(sys.argv[1], method=Toy).predict(tones(seed=5)[0]).probabilities
print(json.dumps([jax.device_count(), "orbax" in sys.modules, probabilities]))
"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script, saved[1]], cwd=root, env=environment)
    expected = saved[0].predict(tones(seed=5)[0]).probabilities
    assert json.loads(output) == [1, False, pytest.approx(expected, abs=1e-3)]
