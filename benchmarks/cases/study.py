"""Four seeds of MFFD from process start to report, against PyTorch with a process for each core.

The same command on a single core shows how well the runs share the machine.
"""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context

import jax
import numpy as np
import psutil

import jaxbearing as jb
from benchmarks.cases._experiments import TOLERANCE, run_command, with_torch
from benchmarks.harness import Call, Peer, Workload
from jaxbearing.backend import CORES
from jaxbearing.cli.process import keep_freed_memory

REPEATS = 4
SHARE_OF_IDEAL = 0.925  # The goal is 1.85 times as fast on two cores as on one.

_prepared: list[Call] = []  # in each of the peer's processes


def with_jaxbearing() -> float:
    with tempfile.TemporaryDirectory() as cache:
        return run_command("mffd", cache, "--repeats", str(REPEATS))


def on_one_core() -> Call:
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        raise ImportError("this system cannot hold a process to one core")

    def call() -> float:
        cores = process.cpu_affinity()
        process.cpu_affinity(cores[:1])  # The command inherits it.
        try:
            return with_jaxbearing()
        finally:
            process.cpu_affinity(cores)

    return call


def _prepare_seeds(seeds: Sequence[int], threads: int) -> None:
    import torch

    keep_freed_memory()
    torch.set_num_threads(threads)
    _prepared.extend(with_torch(jb.methods.MFFD(), seed) for seed in seeds)


def _run_seeds() -> list[float]:
    return [call() for call in _prepared]


def in_torch_processes(stack: ExitStack) -> Call:
    """On a GPU, the processes share the card."""
    count = min(CORES, REPEATS)
    pools = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in range(count)]
    shares = [range(first, REPEATS, count) for first in range(count)]
    for ready in [pool.submit(_prepare_seeds, shares[at], CORES // count) for at, pool in enumerate(pools)]:
        ready.result()

    def call() -> float:
        running = [pool.submit(_run_seeds) for pool in pools]
        return float(np.mean([accuracy for each in running for accuracy in each.result()]))

    return call


def workloads(quick: bool) -> Iterator[Workload]:
    if quick:
        return
    with ExitStack() as stack:
        peers = [Peer("PyTorch eager", partial(in_torch_processes, stack), 2, TOLERANCE)]
        if CORES > 1 and jax.default_backend() == "cpu":
            goal = SHARE_OF_IDEAL * min(CORES, REPEATS)
            peers.append(Peer("jaxbearing on one core", on_one_core, goal, TOLERANCE, is_rival=False))
        yield Workload(f"{REPEATS} seeds of MFFD, compilation cache empty", with_jaxbearing, peers, once=True)
