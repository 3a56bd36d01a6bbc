"""The one resampler, so that a raw file is filtered as a prepared dataset's copy of it was."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=4)
def _low_pass(up: int, down: int) -> np.ndarray:
    from scipy import signal  # a second to import, and seldom needed

    count, beta = signal.kaiserord(81, 0.1 / max(up, down))
    taps = signal.firwin(count | 1, 0.95 / max(up, down), window=("kaiser", beta))
    # Every phase gets the same gain, or an offset would become a tone.
    phases = np.arange(len(taps)) % up
    return taps if up == 1 else taps / (up * np.bincount(phases, taps)[phases])


def resample(samples: np.ndarray, up: int, down: int, *, sharp: bool = True) -> np.ndarray:
    """`up` samples for every `down`, in float64.

    The sharp filter is flat to 90% of the lower rate's Nyquist frequency, and 80 dB down from it on, where
    SciPy's default is 6 dB down.
    """
    from scipy.signal import resample_poly

    options = {"window": _low_pass(up, down)} if sharp and up != down else {}
    return resample_poly(samples.astype(float), up, down, padtype="mean", **options)
