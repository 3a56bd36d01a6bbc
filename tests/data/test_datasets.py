import numpy as np
import pytest
from tensorflow_datasets.core.data_sources.base import BaseDataSource

from jaxbearing.data.datasets import DATASETS, load_dataset
from jaxbearing.errors import DataError
from tests.builders.conftest import data_dir  # noqa: F401  (keeps these tests off the network too)
from tests.builders.layouts import write_cwru


def test_the_simulated_dataset_says_so():
    recordings = load_dataset("simulated")
    assert len({recording.label for recording in recordings}) == 5
    assert all(recording.simulated for recording in recordings)


def test_a_folder_of_class_folders(tmp_path):
    for seed, label in enumerate(("good", "worn")):
        (tmp_path / "own" / label).mkdir(parents=True)
        np.save(tmp_path / "own" / label / "run.npy", np.random.default_rng(seed).normal(size=100))
    recordings = load_dataset("files", source=tmp_path / "own", sample_rate=8000)
    assert [(r.label, r.sample_rate) for r in recordings] == [("good", 8000), ("worn", 8000)]


def test_samples_are_read_on_first_use(tmp_path, monkeypatch, capsys):
    read, get = [], BaseDataSource.__getitem__
    monkeypatch.setattr(BaseDataSource, "__getitem__", lambda self, at: read.append(at) or get(self, at))
    monkeypatch.chdir(tmp_path)
    recordings = load_dataset("cwru", source=write_cwru("source"), data_dir="relative")
    monkeypatch.chdir(tmp_path / "source")
    assert (list(recordings[3].channels), read) == (["DE", "FE"], [])
    assert (recordings[3].channels["FE"].shape, read) == ((1200,), [3])
    assert (tmp_path / "relative/cwru").exists()
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mnist", {}, ", ".join(DATASETS)),
        ("simulated", {"source": "mine"}, "reads no files"),
        ("simulated", {"config": "all"}, "have configs"),
        ("files", {}, "needs a source"),
        ("cwru", {"config": "some"}, "must be one of paper, all_loads, .* got 'some'"),
        ("cwru", {"sample_rate": 8000}, "its own sample rate"),
        ("cwru", {"source": ""}, "empty string"),
        ("cwru", {"source": "nowhere"}, "nowhere is not a folder"),
        ("cwru", {"source": "."}, r"lacks cwru's 97\.mat, 105\.mat"),
        ("cwru", {"data_dir": "a_file"}, "data directory .* can be written"),
    ],
)
def test_mistakes_get_one_line(tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a_file").touch()
    with pytest.raises(DataError, match=message) as caught:
        load_dataset(name, **options)
    assert "\n" not in str(caught.value)
