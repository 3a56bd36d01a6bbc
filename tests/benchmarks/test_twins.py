from dataclasses import replace

import jax
import pytest

from benchmarks.cases.baseline_step import FULL
from benchmarks.training import training_workload
from jaxbearing import methods
from jaxbearing.methods import MFFD, MTSFFM
from jaxbearing.methods.image_baselines import ImageBaseline
from jaxbearing.methods.recipe import Recipe

pytest.importorskip("torch").set_num_threads(1)  # More would spin while the other worker holds a core.
SMALL = Recipe(batch_size=4)


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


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


@pytest.fixture
def quick_compilation():
    """These networks take a hundred times longer to compile than to run."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize("name", FULL)
def test_a_baseline_learns_what_its_pytorch_twin_learns(name, quick_compilation):
    method = getattr(methods, name)(recipe=Recipe(batch_size=8))
    if isinstance(method, ImageBaseline):  # a smaller image without SSA, to be quick
        method = replace(method, stft_size=62, stft_hop=32, ssa_rank=None)
    workload = training_workload(name, method, eager_only=True)
    twin = workload.peers[0].prepare()["eager"]
    ours, theirs = ([epoch(), epoch()] for epoch in (workload.ours, twin))
    assert ours[0] == pytest.approx(theirs[0], rel=1e-4)
    assert ours[1] - ours[0] == pytest.approx(theirs[1] - theirs[0], rel=0.02)
