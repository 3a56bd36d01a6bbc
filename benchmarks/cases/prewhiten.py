"""`jb.prewhiten` against batched NumPy and SciPy, in float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

from benchmarks.cases._envelopes import compared
from benchmarks.harness import Workload
from jaxbearing.transforms.envelope import prewhiten


def whitened(fft: Any, x: np.ndarray) -> np.ndarray:
    samples = x.shape[1]
    spectrum = fft.rfft(x)
    spectrum *= np.float32(samples / (samples - 1) ** 0.5) / np.abs(spectrum)
    spectrum[:, 0] = 0
    return fft.irfft(spectrum, samples)


def workloads(quick: bool) -> Iterator[Workload]:
    peers = {"NumPy": partial(whitened, np.fft), "SciPy": partial(whitened, scipy.fft)}
    return compared(prewhiten, peers, quick)
