"""Time jaxbearing against its peers: agreement first, then interleaved rounds in one process."""

import ctypes
import gc
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

import jax
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from jaxbearing.backend import CORES

Call = Callable[[], Any]

ROUNDS = 5
TURN_SECONDS = 0.05
FEWEST_ROUNDS, SLOW_SECONDS = 3, 3.0  # A side that has had both sits out the other rounds.


def relative_error(ours: Any, theirs: Any) -> float:
    """The norm of the difference over the norm of our result; infinite where the shapes differ."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return np.inf
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(ours))


@dataclass(frozen=True)
class Peer:
    """Another implementation of a workload.

    Attributes:
        prepare: Imports the peer and converts the inputs, untimed. Returns the call to time, or several by
            the name of their setting, of which the fastest that agrees is used.
        goal: How many times faster jaxbearing aims to be.
        tolerance: The largest `error` at which the two count as doing the same job.
        error: Compares the first results, ours and then theirs. None for a yardstick that does another job.
        items: How many leading items the call covers, where the peer is too slow for them all.
        try_one_thread: Whether each setting is also tried with BLAS and OpenMP held to one thread.
        is_rival: False where the peer is jaxbearing or Flax in another form, and not another library.
    """

    name: str
    prepare: Callable[[], Call | Mapping[str, Call]]
    goal: float
    tolerance: float = 0
    error: Callable[[Any, Any], float] | None = relative_error
    items: int | None = None
    try_one_thread: bool = False
    is_rival: bool = True


@dataclass(frozen=True)
class Workload:
    """One size of a case.

    Attributes:
        ours: Goes through the public function. The arrays that a `partial` holds count as read from memory.
        items: How many windows, signals or steps one call covers.
        flops: The float32 operations of one call by the textbook algorithm, where they are known.
        memory_goal: The most bytes that a call aims to use beyond its input and output.
        once: Each side runs only once, as a job of minutes does whose first run is the one that counts.
    """

    name: str
    ours: Call
    peers: Sequence[Peer]
    items: int = 1
    flops: float = 0
    memory_goal: float | None = None
    once: bool = False


@dataclass
class Result:
    """What was measured of one side. `ratio` is its time per item over jaxbearing's."""

    name: str
    items: int
    status: str = "timed"  # or "missing", or "disagrees"
    setting: str = ""
    is_rival: bool = False
    goal: float | None = None
    tolerance: float | None = None
    error: float | None = None
    first_call_seconds: float | None = None
    seconds_per_item: float | None = None
    quartiles: list[float] = field(default_factory=list)
    peak_bytes: int | None = None
    ratio: float | None = None
    items_per_second: float | None = None
    # These are jaxbearing's alone.
    working_bytes: int | None = None  # the peak, less the output
    memory_goal: float | None = None
    bytes_per_second: float | None = None  # of input and output
    flops_per_second: float | None = None


@dataclass
class _Entry:
    """One side at one setting. A peer that is missing or disagrees has no call."""

    result: Result
    call: Call | None = None
    threads: int = CORES  # always set, since fCWT leaves OpenMP on one thread, which would slow PyTorch
    turns: list[float] = field(default_factory=list)

    def on_one_thread(self) -> "_Entry":
        return _Entry(
            replace(self.result, setting=f"{self.result.setting}, one thread".lstrip(", ")), self.call, 1
        )

    def wants_a_turn(self) -> bool:
        enough = len(self.turns) >= FEWEST_ROUNDS and sum(self.turns) * self.result.items > SLOW_SECONDS
        return self.call is not None and not enough

    def turn(self) -> float:
        """The median time of the calls that fit in one turn, with the cores to themselves."""
        assert self.call
        with threadpool_limits(self.threads):
            wait_until_idle()
            times: list[float] = []
            while sum(times) < TURN_SECONDS:
                times.append(_timed(self.call)[0])
        return float(np.median(times))


def measure(workload: Workload, rounds: int = ROUNDS) -> list[Result]:
    """Measure jaxbearing, which comes first in the list, and each peer."""
    wait_until_idle()
    first, expected = _timed(workload.ours)
    sides = [[_Entry(Result("jaxbearing", workload.items, first_call_seconds=first), workload.ours)]]
    sides += [_finalists(peer, expected, workload.items) for peer in workload.peers]
    read, written = _bytes(getattr(workload.ours, "args", ())), _bytes(expected)
    del expected

    for _ in range(1 if workload.once else rounds):
        for entry in filter(_Entry.wants_a_turn, chain.from_iterable(sides)):
            seconds = (workload.once and entry.result.first_call_seconds) or entry.turn()
            entry.turns.append(seconds / entry.result.items)

    fastest = [min(side, key=lambda entry: np.median(entry.turns or [0])) for side in sides]
    for entry in fastest:
        if entry.call:
            entry.result.seconds_per_item = float(np.median(entry.turns))
            entry.result.items_per_second = 1 / entry.result.seconds_per_item
            entry.result.quartiles = np.percentile(entry.turns, [25, 75]).tolist()
            with threadpool_limits(entry.threads):
                entry.result.peak_bytes = None if workload.once else peak_bytes(partial(_timed, entry.call))
            if entry is not fastest[0]:
                entry.result.ratio = float(np.median(entry.turns) / np.median(fastest[0].turns))

    ours, seconds = fastest[0].result, float(np.median(fastest[0].turns)) * workload.items
    ours.bytes_per_second, ours.flops_per_second = (read + written) / seconds, workload.flops / seconds
    if ours.peak_bytes is not None and jax.default_backend() == "cpu":
        ours.working_bytes, ours.memory_goal = max(0, ours.peak_bytes - written), workload.memory_goal
    return [entry.result for entry in fastest]


def _bytes(tree: Any) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array | np.ndarray))


def torch_device() -> str:
    """Where PyTorch peers run: on the GPU where JAX has one. A build that cannot counts as missing."""
    import torch

    if jax.default_backend() != "gpu":
        return "cpu"
    if not torch.cuda.is_available():
        raise ImportError("PyTorch was built without CUDA")
    return "cuda"


def _finalists(peer: Peer, expected: Any, items: int) -> list[_Entry]:
    """The fastest setting that agrees, for each thread count: which count wins varies from turn to turn."""
    blank = partial(
        Result,
        peer.name,
        peer.items or items,
        goal=peer.goal,
        tolerance=peer.tolerance,
        is_rival=peer.is_rival,
    )
    try:
        calls = peer.prepare()
    except ImportError:
        return [_Entry(blank(status="missing"))]
    if peer.items and peer.error:
        expected = expected[: peer.items]

    errors: list[Any] = []
    agreeing = []
    for setting, call in (calls if isinstance(calls, Mapping) else {"": calls}).items():
        with threadpool_limits(CORES):
            first, output = _timed(call)
        output = output.cpu() if getattr(output, "is_cuda", False) else output
        errors.append(error := float(peer.error(expected, output)) if peer.error else None)
        if error is None or error <= peer.tolerance:
            agreeing.append(_Entry(blank(setting=setting, error=error, first_call_seconds=first), call))
    if not agreeing:
        return [_Entry(blank(status="disagrees", error=min(filter(np.isfinite, errors), default=None)))]
    heats = [agreeing]
    if peer.try_one_thread:
        heats.append([entry.on_one_thread() for entry in agreeing])
    return [min(heat, key=_Entry.turn) if len(heat) > 1 else heat[0] for heat in heats]


def _timed(call: Call) -> tuple[float, Any]:
    start = perf_counter()
    output = call()
    # `jax.block_until_ready` takes a microsecond or two longer than the method, which shows on one window.
    output = output.block_until_ready() if isinstance(output, jax.Array) else jax.block_until_ready(output)
    if getattr(output, "is_cuda", False):
        sys.modules["torch"].cuda.synchronize()
    return perf_counter() - start, output


def wait_until_idle(limit_seconds: float = 1.0) -> None:
    """Sleep until this process stops using the CPU: thread pools spin for a while after their last job."""
    deadline = perf_counter() + limit_seconds
    while perf_counter() < deadline:
        used = process_time()
        sleep(0.015)
        if process_time() - used < 0.001:
            return


def peak_bytes(call: Call) -> int | None:
    """How far one call raises the resident memory of the host, its output included. Needs Linux and glibc."""
    if platform.libc_ver()[0] != "glibc":
        return None
    gc.collect(0)
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
    before = psutil.Process().memory_info().rss
    Path("/proc/self/clear_refs").write_text("5")  # restarts the high-water mark
    call()
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return max(0, 1024 * int(kilobytes) - before)
