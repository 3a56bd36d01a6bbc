"""`jb.order_track` against batched NumPy and SciPy, which interpolate and filter as it does."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import jax.numpy as jnp
import numpy as np
from scipy import ndimage, signal

from benchmarks.cases._envelopes import CHUNK, FULL, QUICK, SAMPLE_RATE
from benchmarks.harness import Call, Peer, Workload
from jaxbearing.transforms.orders import NODES, REACH, fine_factor, low_pass, order_track

PER_TURN = 64


def positions(turns: np.ndarray, length: int, factor: int) -> np.ndarray:
    """Where each point of the fine grid lies, in samples."""
    wanted, samples = np.arange((length - 1) * factor + 1) / (factor * PER_TURN), np.arange(turns.shape[1])
    return np.stack([np.interp(wanted + row[0], row, samples) for row in turns])


def with_numpy(x: np.ndarray, turns: np.ndarray, length: int, taps: np.ndarray) -> np.ndarray:
    (rows, samples), factor = x.shape, fine_factor(x.shape[1], length)
    at = positions(turns, length, factor)
    first = (at.astype(np.intp) - (NODES // 2 - 1)).clip(0, samples - NODES)
    at = (at - first).astype(np.float32)
    first += samples * np.arange(rows)[:, None]
    # Newton's form, by Horner's rule, takes the fewest passes over the fine grid.
    differences = [x.ravel()]
    for _ in range(NODES - 1):
        differences.append(np.diff(differences[-1]))
    fine = differences[-1].take(first) / math.factorial(NODES - 1)
    for order in range(NODES - 2, -1, -1):
        fine *= at - order
        fine += differences[order].take(first) / math.factorial(order)
    fine = np.pad(fine, ((0, 0), (REACH * factor, REACH * factor)), "reflect", reflect_type="odd")
    windows = np.lib.stride_tricks.sliding_window_view(fine, len(taps), axis=1)[:, ::factor]
    return np.einsum("rmk,k->rm", windows, taps)


def with_scipy(x: np.ndarray, turns: np.ndarray, length: int, taps: np.ndarray) -> np.ndarray:
    """Cubic splines, which are about as accurate."""
    factor = fine_factor(x.shape[1], length)
    rows = zip(x, positions(turns, length, factor), strict=True)
    fine = np.stack([ndimage.map_coordinates(row, at[None], mode="nearest") for row, at in rows])
    return signal.resample_poly(fine, 1, factor, axis=1, window=taps, padtype="antireflect")


def settings(routine: Callable, x: np.ndarray, turns: np.ndarray, length: int) -> dict[str, Call]:
    routine = partial(routine, length=length, taps=np.float32(low_pass(fine_factor(x.shape[1], length))))

    def in_chunks(size: int) -> np.ndarray:
        return np.concatenate([routine(x[i : i + size], turns[i : i + size]) for i in range(0, len(x), size)])

    sizes = {min(size, len(x)) for size in (1, 8, CHUNK)}
    return {f"chunks of {size}": partial(in_chunks, size) for size in sizes}


def workloads(quick: bool) -> Iterator[Workload]:
    """Run-ups from about 1200 to 2400 rpm, with orders 3 and 11 and a fixed tone."""
    for signals, samples in QUICK if quick else FULL:
        speeds = np.outer(np.random.default_rng(0).uniform(1, 1.1, signals), np.linspace(20, 40, samples))
        turns = np.cumsum(speeds, axis=1) / SAMPLE_RATE
        x = np.sin(6 * np.pi * turns) + np.cos(22 * np.pi * turns) + np.sin(0.2 * np.arange(samples))[None]
        x, turns = x.astype(np.float32), turns.astype(np.float32)
        length = int((turns[:, -1] - turns[:, 0]).min() * PER_TURN)
        peers = [
            Peer(name, partial(settings, routine, x, turns, length), 2, 1e-2)
            for name, routine in {"NumPy": with_numpy, "SciPy": with_scipy}.items()
        ]
        ours = partial(order_track, jnp.asarray(x), jnp.asarray(turns), PER_TURN, length)
        yield Workload(f"{signals} x {samples}", ours, peers, signals)
