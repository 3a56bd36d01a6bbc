import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx

import jaxbearing as jb
from jaxbearing.data.windows import Windows, conform
from jaxbearing.errors import DataError
from jaxbearing.inference import export
from jaxbearing.inference.forward import Scaling, host_features
from tests.toy import Toy, tones

SAMPLES = Path(__file__).parent / "format-1"
ALONE = """
import json, sys
from pathlib import Path
sys.modules["jaxbearing"] = sys.modules["flax"] = None
import jax, numpy as np
for path in Path(sys.argv[1]).glob("*.jax"):
    model = jax.export.deserialize(bytearray(path.read_bytes()))
    arguments = np.load(path.with_suffix(".npz"))
    names = json.loads(model.fun_name)["arguments"]
    np.save(path.with_suffix(".npy"), model.call(*map(arguments.get, names)))
"""


def untrained(method, recording):
    windows = Windows.cut([conform(recording, ["vibration"], 12_000, 2)], method.window, method.hop)
    shapes = {name: values.shape[1:] for name, values in host_features(method, windows, [0.1]).items()}
    means, deviations = ({n: [value] * shape[-1] for n, shape in shapes.items()} for value in (0.2, 2.0))
    network = method.network(shapes, 3, nnx.Rngs(0))
    network.eval()
    data = {"classes": ("a", "b", "c"), "channels": ("vibration",), "sample_rate": 12_000.0, "shapes": shapes}
    return jb.Model(method, network, scaling=Scaling([0.1], means, deviations), simulated=True, **data)


def test_the_file_gives_the_same_probabilities_without_jaxbearing(tmp_path):
    recording, expected = jb.simulate("outer", duration=1.0), {}
    # An offset, and a silent end that the model must not answer for.
    channels = {name: np.r_[x + 3, np.zeros(5000)].astype("f4") for name, x in recording.channels.items()}
    spoilt = replace(recording, channels=channels)
    models = {name: jb.load_model(SAMPLES / name) for name in ("mffd", "mtsf_fm")}
    models["envelope"] = untrained(jb.methods.Envelope(window=4000, hop=2000, target="faults"), recording)
    for name, model in models.items():
        window, hop = model.method.window, model.method.hop
        model = model.fit_novelty(Windows.cut([conform(recording, model.channels, 12e3, 2)], window, hop))
        about = model.export(tmp_path / f"{name}.jax")
        signals = np.stack([channels[channel] for channel in about["channels"]])
        windows = np.lib.stride_tricks.sliding_window_view(signals, window, 1)[:, ::hop].swapaxes(0, 1)
        orders = np.tile(np.float32(recording.geometry.orders), (len(windows), 1))
        np.savez(tmp_path / name, windows=windows, rpm=np.full(len(windows), 1800, "f4"), orders=orders)
        expected[name] = model.predict(spoilt)
        assert expected[name].window_familiar[[0, -1]].tolist() == [True, False]

    subprocess.run([sys.executable, "-c", ALONE, tmp_path], check=True)
    tolerance = 1e-4 if jax.default_backend() == "cpu" else 5e-3
    for name, prediction in expected.items():
        got = np.load(tmp_path / f"{name}.npy")
        np.testing.assert_allclose(got, prediction.window_probabilities, atol=tolerance, err_msg=name)


@pytest.fixture(scope="module")
def model():
    return jb.fit(Toy(), tones(['"内圈"', "b", "c"]))


def test_the_file_describes_itself_and_takes_any_batch(model, tmp_path):
    about = model.export(tmp_path / "toy.jax")
    exported = jax.export.deserialize(bytearray((tmp_path / "toy.jax").read_bytes()))
    assert json.loads(exported.fun_name) == about
    assert (about["classes"], about["sample_rate"]) == (['"内圈"', "b", "c"], 1000)
    assert exported.platforms == ("cpu", "cuda")
    assert str(SAMPLES.parents[2]) not in exported.mlir_module()
    for batch in (1, 50):
        windows = tones()[1].channels["x"][: 32 * batch].reshape(batch, 1, 32).astype("f4")
        assert np.asarray(exported.call(windows)).argmax(axis=1).tolist() == [1] * batch


def test_it_never_overwrites_or_leaves_half_a_file(model, tmp_path, monkeypatch):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(DataError, match="never overwritten"):
        model.export(tmp_path / "taken")
    monkeypatch.setattr(export, "_export", None)
    with pytest.raises(TypeError):
        model.export(tmp_path / "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
