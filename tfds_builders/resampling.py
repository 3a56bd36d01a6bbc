"""The one resampler, so that a raw file is filtered as a prepared dataset's copy of it was."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=4)
def _low_pass(factor: int) -> np.ndarray:
    from scipy import signal  # a second to import, and seldom needed

    taps, beta = signal.kaiserord(81, 0.1 / factor)
    return signal.firwin(taps | 1, 0.95 / factor, window=("kaiser", beta))


def resample(samples: np.ndarray, up: int, down: int, *, sharp: bool = True) -> np.ndarray:
    """`up` samples for every `down`, in float64.

    The sharp filter is flat to 90% of the lower rate's Nyquist frequency, and 80 dB down from it on, where
    SciPy's default is 6 dB down.
    """
    from scipy.signal import resample_poly

    options = {"window": _low_pass(max(up, down))} if sharp and up != down else {}
    # The mean is set aside, or the filter's phases would turn an offset into a tone.
    return resample_poly(samples.astype(float), up, down, padtype="mean", **options)
