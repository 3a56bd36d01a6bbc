import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.errors import DataError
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


@pytest.mark.parametrize("name", ["mffd", "mtsf_fm"])
def test_models_stored_in_format_1_still_give_their_predictions(name):
    """The samples were trained on simulated data, and are never made again."""
    expected = json.loads((SAMPLES / "expected.json").read_text())[name]
    recording = jb.Recording(dict(np.load(SAMPLES / "simulated.npz")), 12_000)
    with jax.default_matmul_precision("highest"):
        got = jb.load_model(SAMPLES / name).predict(recording).probabilities
    assert got == pytest.approx(expected, abs=2e-3)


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
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def cut_weights(folder):
    for path in (folder / "weights").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), "model.json cannot be read"),
        (lambda folder: (folder / "model.json").write_text('{"format_v'), "model.json is damaged"),
        (lambda folder: edit(folder, format_version=2), "format 2, newer than"),
        (lambda folder: edit(folder, classes=["a", "b"]), "weights does not fit"),
        (lambda folder: edit(folder, settings={"window": "wide"}), "settings that Toy does not accept"),
        (lambda folder: edit(folder, weights_sha256="0"), "weights is missing or damaged"),
        (lambda folder: shutil.rmtree(folder / "weights"), "weights is missing or damaged"),
        (cut_weights, "weights is missing or damaged"),
    ],
)
def test_a_damaged_model_is_refused_by_name(copy, damage, message):
    damage(copy)
    with pytest.raises(DataError, match=message):
        jb.load_model(copy, method=Toy)
