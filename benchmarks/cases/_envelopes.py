"""What the three cases of envelope analysis share: their sizes, and NumPy and SciPy at their best."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.fft

from benchmarks.harness import Call, Peer, Workload

# signals, samples
QUICK = [(32, 2048), (1, 2048)]
FULL = [*QUICK, (10_000, 2048), (32, 12_000), (1, 1_000_000), (32, 2039)]
SAMPLE_RATE = 12_000.0
CHUNK = 64

Routine = Callable[[np.ndarray], np.ndarray]


def settings(routine: Routine, x: np.ndarray) -> dict[str, Call]:
    def threaded(call: Call) -> Any:
        with scipy.fft.set_workers(-1):
            return call()

    calls: dict[str, Call] = {"": partial(routine, x)}
    if len(x) > CHUNK:
        chunks = np.array_split(x, len(x) // CHUNK)
        calls[f"chunks of {CHUNK}"] = lambda: np.concatenate([routine(chunk) for chunk in chunks])
    return calls | {f"{name} all cores".strip(): partial(threaded, call) for name, call in calls.items()}


def compared(ours: Callable[[Any], Any], peers: Mapping[str, Routine], quick: bool) -> Iterator[Workload]:
    for signals, samples in QUICK if quick else FULL:
        # Bursts that ring, so that one band is clearly the most impulsive.
        n = np.arange(samples)
        bursts = 6 * np.exp(-(n % 500) / 10) * np.sin(2 * np.pi * 0.25 * n)
        x = (np.random.default_rng(0).normal(size=(signals, samples)) + bursts[None]).astype(np.float32)
        others = [
            Peer(name, partial(settings, routine, x), 2, 1e-3, try_one_thread=True)
            for name, routine in peers.items()
        ]
        yield Workload(f"{signals} x {samples}", partial(ours, jnp.asarray(x)), others, signals)
