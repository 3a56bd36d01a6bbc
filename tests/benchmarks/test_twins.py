import pytest

from benchmarks.cases.baseline_step import FULL
from benchmarks.training import training_workload
from jaxbearing import methods
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.base import Recipe

pytest.importorskip("torch")
SMALL = Recipe(batch_size=4)


@pytest.mark.parametrize(
    "method",
    [
        MFFD(window=300, image_widths=(8, 8), order=3, series_widths=(4,) * 6, recipe=SMALL),
        MTSFFM(widths=(4,) * 5, recipe=SMALL),
    ],
    ids=["mffd", "mtsf_fm"],
)
def test_training_steps_lose_what_the_pytorch_twin_s_lose(method):
    workload = training_workload("small", method, eager_only=True)
    assert workload.ours() == pytest.approx(workload.peers[0].prepare()["eager"](), rel=1e-5)


@pytest.mark.parametrize("name", FULL)
def test_a_baseline_learns_what_its_pytorch_twin_learns(name):
    workload = training_workload(name, getattr(methods, name)(recipe=Recipe(batch_size=8)), eager_only=True)
    twin = workload.peers[0].prepare()["eager"]
    ours, theirs = ([epoch(), epoch()] for epoch in (workload.ours, twin))
    print(name, ours, theirs)
    assert ours[0] == pytest.approx(theirs[0], rel=1e-3)
    assert ours[1] - ours[0] == pytest.approx(theirs[1] - theirs[0], rel=0.05)
