"""MFFD's training step against its PyTorch twin and stock `nnx.Conv`."""

from collections.abc import Iterator

from benchmarks.harness import Workload
from benchmarks.training import training_workload
from jaxbearing.methods import MFFD


def workloads(quick: bool) -> Iterator[Workload]:
    yield training_workload("default", MFFD(), quick, stock=not quick)
    if not quick:
        yield training_workload("paper", MFFD.paper(), quick, stock=True, large=True)
        yield training_workload("default", MFFD(), eager_only=True, precision="bfloat16")
