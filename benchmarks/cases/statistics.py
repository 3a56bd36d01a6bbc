"""`jb.statistics` against batched NumPy and SciPy, in float32."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.fft
import scipy.special
import scipy.stats

from benchmarks.harness import Call, Peer, Workload
from jaxbearing.transforms.statistics import WAVELET_SCALES, statistics

# signals, samples
QUICK = [(32, 512), (1, 512)]
FULL = [*QUICK, (10_000, 512), (1, 1_000_000), (32, 2039)]
SAMPLE_RATE = 12_000.0


def shape_with_scipy(centred: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
    return [scipy.stats.kurtosis(centred, axis=1), scipy.stats.skew(centred, axis=1)]


def shape_with_numpy(centred: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    squares, samples = centred * centred, centred.shape[1]
    m4, m3 = np.vecdot(squares, squares) / samples, np.vecdot(squares, centred) / samples
    return [m4 / variance**2 - 3, m3 / variance**1.5]


def thirteen_of(samples: int, kurtosis_and_skewness: Any) -> Callable[[np.ndarray], np.ndarray]:
    cycles = np.fft.rfftfreq(samples)
    hz = (cycles * SAMPLE_RATE).astype(np.float32)
    sides = np.where(cycles % 0.5 == 0, 1, 2).astype(np.float32) / np.float32(samples**2)
    both_signs = np.multiply.outer([cycles, 1 - cycles], 2 * np.pi * WAVELET_SCALES)
    gaussians = np.exp(-((both_signs - 6) ** 2)).sum(axis=0).clip(1e-20)  # Denormal numbers would be slow.
    gains = (np.pi**0.5 * WAVELET_SCALES[None] * gaussians).astype(np.float32)

    def thirteen(x: np.ndarray) -> np.ndarray:
        mean = x.mean(axis=1)
        centred = x - mean[:, None]
        variance = np.vecdot(centred, centred) / samples
        spectrum = scipy.fft.rfft(centred, workers=-1 if len(x) > 256 else 1)
        power = (spectrum.real**2 + spectrum.imag**2) * sides
        strongest, centroid = power.max(axis=1), power @ hz / variance
        by_scale = power @ gains
        energy = by_scale.sum(axis=1)
        in_time = [mean, np.sqrt(variance), *kurtosis_and_skewness(centred, variance), np.ptp(x, axis=1)]
        in_time += [np.sqrt(variance + mean**2), 10 * np.log10(strongest / (variance - strongest)), variance]
        spectral = [centroid, np.sqrt(power @ hz**2 / variance - centroid**2), hz[power.argmax(axis=1)]]
        entropy = scipy.special.entr(by_scale / energy[:, None]).sum(axis=1)
        return np.stack([*in_time, *spectral, energy, entropy], axis=1)

    return thirteen


def prepare(x: np.ndarray, kurtosis_and_skewness: Any) -> dict[str, Call]:
    thirteen = thirteen_of(x.shape[1], kurtosis_and_skewness)
    calls: dict[str, Call] = {"": partial(thirteen, x)}
    if len(x) > 256:
        calls["chunks of 250"] = lambda: np.concatenate([thirteen(c) for c in np.split(x, len(x) // 250)])
    return calls


def worst_error(ours: Any, theirs: Any) -> float:
    """Each statistic is compared on its own scale, since those in Hz would hide the others."""
    ours = np.asarray(ours)
    return float(np.max(np.linalg.norm(ours - theirs, axis=0) / np.linalg.norm(ours, axis=0)))


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples in QUICK if quick else FULL:
        # Skewed and off centre, so that no statistic is near zero.
        x = np.random.default_rng(0).standard_exponential((signals, samples), np.float32)
        peers = [
            Peer(name, partial(prepare, x, shape), 2, 1e-3, worst_error, try_one_thread=True)
            for name, shape in {"NumPy": shape_with_numpy, "SciPy": shape_with_scipy}.items()
        ]
        ours = partial(statistics, jnp.asarray(x), sample_rate=SAMPLE_RATE)
        yield Workload(f"{signals} x {samples}", ours, peers, signals)
