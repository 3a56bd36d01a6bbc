"""Time jaxbearing against its peers: agreement first, then interleaved rounds in one process."""

import ctypes
import gc
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

import jax
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

Call = Callable[[], Any]

ROUNDS = 5
TURN_SECONDS = 0.05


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
        error: Compares the first results, ours and then theirs.
        items: How many leading items the call covers, where the peer is too slow for them all.
        try_one_thread: Whether each setting is also tried with BLAS and OpenMP held to one thread.
    """

    name: str
    prepare: Callable[[], Call | Mapping[str, Call]]
    goal: float
    tolerance: float
    error: Callable[[Any, Any], float] = relative_error
    items: int | None = None
    try_one_thread: bool = False


@dataclass(frozen=True)
class Workload:
    """One size of a case. `ours` goes through the public function, on `items` windows or signals."""

    name: str
    ours: Call
    peers: Sequence[Peer]
    items: int = 1


@dataclass
class Result:
    """What was measured of one side. `ratio` is its time per item over jaxbearing's."""

    name: str
    items: int
    status: str = "timed"  # or "missing", or "disagrees"
    setting: str = ""
    goal: float | None = None
    tolerance: float | None = None
    error: float | None = None
    first_call_seconds: float | None = None
    seconds_per_item: float | None = None
    quartiles: list[float] = field(default_factory=list)
    peak_bytes: int | None = None
    ratio: float | None = None


@dataclass(frozen=True)
class _Runner:
    call: Call
    threads: int | None = None

    def once(self) -> tuple[float, Any]:
        with threadpool_limits(self.threads):
            return _timed(self.call)

    def turn(self) -> float:
        """The median time of the calls that fit in one turn, with the cores to themselves."""
        with threadpool_limits(self.threads):
            wait_until_idle()
            times: list[float] = []
            while sum(times) < TURN_SECONDS:
                times.append(_timed(self.call)[0])
        return float(np.median(times))


def measure(workload: Workload, rounds: int = ROUNDS) -> list[Result]:
    """Measure jaxbearing, which comes first in the list, and each peer."""
    ours = Result("jaxbearing", workload.items)
    wait_until_idle()
    ours.first_call_seconds, expected = _timed(workload.ours)
    sides = [(ours, _Runner(workload.ours))]
    results = [ours]
    for peer in workload.peers:
        result, runner = _best_setting(peer, expected, workload.items)
        results.append(result)
        if runner:
            sides.append((result, runner))
    del expected

    turns = np.array([[runner.turn() / side.items for side, runner in sides] for _ in range(rounds)])
    for (side, runner), times in zip(sides, turns.T, strict=True):
        side.seconds_per_item = float(np.median(times))
        side.quartiles = np.percentile(times, [25, 75]).tolist()
        side.peak_bytes = peak_bytes(runner.once)
        if side is not ours:
            side.ratio = float(np.median(times) / np.median(turns[:, 0]))
    return results


def _best_setting(peer: Peer, expected: Any, items: int) -> tuple[Result, _Runner | None]:
    blank = partial(Result, peer.name, peer.items or items, goal=peer.goal, tolerance=peer.tolerance)
    try:
        calls = peer.prepare()
    except ImportError:
        return blank(status="missing"), None
    if peer.items:
        expected = expected[: peer.items]

    errors, agreeing = [], []
    for setting, call in (calls if isinstance(calls, Mapping) else {"": calls}).items():
        first, output = _timed(call)
        errors.append(error := float(peer.error(expected, output)))
        if error <= peer.tolerance:
            found = partial(blank, error=error, first_call_seconds=first)
            agreeing.append((found(setting=setting), _Runner(call)))
            if peer.try_one_thread:
                agreeing.append((found(setting=f"{setting}, one thread".lstrip(", ")), _Runner(call, 1)))
    if not agreeing:
        return blank(status="disagrees", error=min(filter(np.isfinite, errors), default=None)), None
    return min(agreeing, key=lambda side: side[1].turn()) if len(agreeing) > 1 else agreeing[0]


def _timed(call: Call) -> tuple[float, Any]:
    start = perf_counter()
    output = call()
    # `jax.block_until_ready` takes a microsecond or two longer than the method, which shows on one window.
    output = output.block_until_ready() if isinstance(output, jax.Array) else jax.block_until_ready(output)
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
