"""`jb.envelope_spectrum` of one band against batched NumPy and SciPy, in float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

from benchmarks.cases._envelopes import SAMPLE_RATE, compared
from benchmarks.harness import Workload
from jaxbearing.transforms.envelope import envelope_spectrum

BAND = (2000.0, 4000.0)


def amplitudes(fft: Any, x: np.ndarray) -> np.ndarray:
    samples = x.shape[1]
    first, last = int(np.ceil(BAND[0] * samples / SAMPLE_RATE)), int(BAND[1] * samples / SAMPLE_RATE)
    # Moving the band down to 0 Hz does not change its envelope.
    analytic = fft.ifft(fft.rfft(x)[:, first : last + 1], samples)
    result = np.abs(fft.rfft(np.abs(analytic)))
    result *= np.float32(4 / samples)
    result[:, 0] = 0
    if samples % 2 == 0:
        result[:, -1] /= 2
    return result


def workloads(quick: bool) -> Iterator[Workload]:
    peers = {"NumPy": partial(amplitudes, np.fft), "SciPy": partial(amplitudes, scipy.fft)}
    return compared(lambda x: envelope_spectrum(x, sample_rate=SAMPLE_RATE, band=BAND)[1], peers, quick)
