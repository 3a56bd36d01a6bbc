"""`jb.scalogram` against the peers' wavelet transforms, pooled with NumPy, at 64 scales from 2 to 128."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from benchmarks.cases._wavelets import AWKWARD_LENGTH, SCALES, peers
from benchmarks.harness import Workload
from jaxbearing.transforms.scalogram import scalogram

# signals, samples, width
QUICK = [(32, 512, 32), (1, 512, 32)]
FULL = [*QUICK, (10_000, 512, 32), (1, 1_000_000, 1000), (32, AWKWARD_LENGTH, 32)]
LARGE_BATCH = 1000  # From here the goal is higher.


def pool(coefficients: Any, width: int) -> np.ndarray:
    samples = coefficients.shape[-1]
    edges = np.arange(width + 1) * samples // width
    if not isinstance(coefficients, np.ndarray):  # a tensor on a GPU, where it is pooled too
        sums = coefficients.abs().double().square().cumsum(-1)[..., edges[1:] - 1].cpu().numpy()
        return np.sqrt(np.diff(sums, prepend=0) / np.diff(edges)[None, None])
    parts = coefficients.view(coefficients.real.dtype)
    if samples % width == 0:
        columns = parts.reshape(*parts.shape[:2], width, -1)
        return np.sqrt(np.einsum("...k,...k", columns, columns) * (width / samples))
    return np.sqrt(np.add.reduceat(parts * parts, 2 * edges[:-1], axis=-1) / np.diff(edges)[None, None])


def pooled(transform: Callable[[np.ndarray], np.ndarray], x: np.ndarray, *, width: int) -> np.ndarray:
    """A few signals at a time, so that their coefficients are pooled while still in cache."""
    return np.concatenate([pool(transform(x[first : first + 8]), width) for first in range(0, len(x), 8)])


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples, width in QUICK if quick else FULL:
        x = np.random.default_rng(0).standard_normal((signals, samples), np.float32)
        ours = partial(scalogram, jnp.asarray(x), SCALES, width=width)
        others = peers(x, goal=6 if signals >= LARGE_BATCH else 3, run=partial(pooled, width=width))
        yield Workload(f"{signals} x {samples}, width {width}", ours, others, signals)
