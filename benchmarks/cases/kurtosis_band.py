"""`jb.kurtosis_band` against SciPy's FFT and NumPy's matrix product over the same frames, in float32."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import scipy.fft
import scipy.signal

from benchmarks.cases._envelopes import SAMPLE_RATE, compared
from benchmarks.harness import Workload
from jaxbearing.transforms.envelope import kurtosis_band

TAPERS = {size: scipy.signal.get_window("hann", size).astype(np.float32) for size in (8, 16, 32, 64)}
BANDS = SAMPLE_RATE * np.array([((k - 1) / n, (k + 1) / n) for n in TAPERS for k in range(1, n // 2)])


def power_by_fft(frames: np.ndarray) -> np.ndarray:
    return np.abs(scipy.fft.rfft(frames * TAPERS[frames.shape[2]][None, None])[..., 1:-1]).mT ** 2


@cache
def basis(size: int) -> np.ndarray:
    waves = np.fft.rfft(np.diag(TAPERS[size]), axis=0)[1:-1]
    return np.concatenate([waves.real, waves.imag])


def power_by_product(frames: np.ndarray) -> np.ndarray:
    real, imaginary = np.split((basis(frames.shape[2]) @ np.ascontiguousarray(frames).mT) ** 2, 2, axis=1)
    return real + imaginary


def best_band(power_of: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=1, keepdims=True)
    kurtosis = []
    for size in TAPERS:
        power = power_of(np.lib.stride_tricks.sliding_window_view(x, size, axis=1)[:, :: size // 2])
        kurtosis.append(np.vecdot(power, power) * power.shape[2] / power.sum(axis=2) ** 2)
    return BANDS[np.concatenate(kurtosis, axis=1).argmax(axis=1)]


def workloads(quick: bool) -> Iterator[Workload]:
    peers = {"NumPy": partial(best_band, power_by_product), "SciPy": partial(best_band, power_by_fft)}
    return compared(partial(kurtosis_band, sample_rate=SAMPLE_RATE), peers, quick)
