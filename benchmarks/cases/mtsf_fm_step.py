"""MTSF-FM's training step against its PyTorch twin and stock `nnx.Conv`."""

from collections.abc import Iterator

from benchmarks.harness import Workload
from benchmarks.training import training_workload
from jaxbearing.methods import MTSFFM


def workloads(quick: bool) -> Iterator[Workload]:
    yield training_workload("default", MTSFFM(), quick, stock=not quick)
    if not quick:
        yield training_workload("paper", MTSFFM.paper(), quick, stock=True, large=True)
        yield training_workload("default", MTSFFM(), eager_only=True, precision="bfloat16")
