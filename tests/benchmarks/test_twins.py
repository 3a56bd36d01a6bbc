import pytest

from benchmarks.training import training_workload
from jaxbearing.method import Recipe
from jaxbearing.methods import MFFD, MTSFFM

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
