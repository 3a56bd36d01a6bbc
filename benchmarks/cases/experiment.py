"""Each experiment's command, from process start to report, against PyTorch and the fastest kernels."""

import tempfile
from collections.abc import Iterator
from functools import partial

import jaxbearing as jb
from benchmarks.cases._experiments import TOLERANCE, run_command, with_torch
from benchmarks.harness import Peer, Workload


def workloads(quick: bool) -> Iterator[Workload]:
    for module, method in () if quick else (("mffd", jb.methods.MFFD()), ("mtsf_fm", jb.methods.MTSFFM())):
        peer = Peer("PyTorch eager", partial(with_torch, method), 2, TOLERANCE)
        with tempfile.TemporaryDirectory() as cache:
            for state in ("empty", "warm"):
                ours = partial(run_command, module, cache)
                yield Workload(f"{method.name}, compilation cache {state}", ours, [peer], once=True)
