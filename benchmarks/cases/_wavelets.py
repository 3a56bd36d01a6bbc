"""The peers' Morlet transforms, each as `[signal, time]` to complex `[signal, scale, time]`."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Call, Peer, torch_device

Transforms = dict[str, Callable[[np.ndarray], Any]]

SCALES = np.geomspace(2, 128, 64)
OMEGA0 = 6.0
# Twice a prime: at an odd length, fCWT shifts every other scale by a sample.
AWKWARD_LENGTH = 1018
PYWT_NAME = f"cmor2.0-{OMEGA0 / (2 * np.pi):.8f}"


def paul(omega: Any) -> Any:
    """The spectrum of the Paul wavelet of order 4, for NumPy or JAX. It stands for a user's own function."""
    positive = omega.clip(0)
    return positive**4 * np.e**-positive


def with_fcwt(samples: int) -> Transforms:
    """fCWT needs the system's FFTW (`libfftw3-single3` on Debian).

    It runs without stored FFTW plans. They apply only above 1024 samples, and take minutes for a million.
    """
    import fcwt

    def transform(x: np.ndarray, threads: int) -> np.ndarray:
        result = np.empty((len(x), len(SCALES), x.shape[1]), np.complex64)
        engine = fcwt.FCWT(wavelet, threads, False, True)
        for signal, coefficients in zip(x, result, strict=True):
            engine.cwt(signal, scales, coefficients)
        return result

    wavelet = fcwt.Morlet(OMEGA0 / (2 * np.pi))
    lowest, highest = OMEGA0 / (2 * np.pi * SCALES[[-1, 0]])
    scales = fcwt.Scales(wavelet, fcwt.FCWT_LOGSCALES, 1000, 1000 * lowest, 1000 * highest, len(SCALES))
    # Its threads share each FFT, which on a window is several times slower than one thread.
    counts = {1, os.cpu_count() or 1} if samples > 2048 else {1}
    return {f"threads={n}": partial(transform, threads=n) for n in counts}


def with_ssqueezepy(_: int) -> Transforms:
    import ssqueezepy

    wavelet = ssqueezepy.Wavelet(("morlet", {"mu": OMEGA0, "dtype": "float32"}))

    def transform(x: np.ndarray, padtype: str | None) -> np.ndarray:
        options = {"l1_norm": False, "cache_wavelet": True, "nan_checks": False}
        return ssqueezepy.cwt(x, wavelet, SCALES, padtype=padtype, **options)[0]

    return {"unpadded": partial(transform, padtype=None), "padded": partial(transform, padtype="zero")}


def with_pywavelets(_: int) -> Transforms:
    import pywt

    wavelet = pywt.ContinuousWavelet(PYWT_NAME, dtype=np.float32)
    return {"fft": lambda x: pywt.cwt(x, SCALES, wavelet, method="fft")[0].swapaxes(0, 1)}


def with_ptwt(_: int) -> Transforms:
    import ptwt
    import torch

    device = torch_device()

    def transform(x: np.ndarray) -> Any:
        coefficients = ptwt.cwt(torch.from_numpy(x).to(device), SCALES, PYWT_NAME)[0].swapaxes(0, 1)
        return coefficients if coefficients.is_cuda else coefficients.numpy()

    return {"": transform}


# With the tolerance of `modulus_error`. PyWavelets and ptwt difference a tabulated integral of the wavelet.
PEERS = {
    "fCWT": (with_fcwt, 2e-2),
    "ssqueezepy": (with_ssqueezepy, 1e-3),
    "PyWavelets": (with_pywavelets, 2e-1),
    "ptwt": (with_ptwt, 2e-1),
}


def peers(x: np.ndarray, *, goal: float, run: Callable[[Any, np.ndarray], Any]) -> list[Peer]:
    """Every peer, timed as `run(transform, x)`. All but fCWT, the fastest, get only the first 32 signals."""

    def prepare(transforms: Callable[[int], Transforms], signals: np.ndarray) -> dict[str, Call]:
        return {setting: partial(run, f, signals) for setting, f in transforms(x.shape[1]).items()}

    error, result = partial(modulus_error, samples=x.shape[1]), []
    for name, (transforms, tolerance) in PEERS.items():
        if x.shape[1] > 100_000 and name in ("PyWavelets", "ptwt"):
            continue  # Several times slower than the others at every length, they would take minutes here.
        subset = 32 if len(x) > 32 and name != "fCWT" else None
        result.append(Peer(name, partial(prepare, transforms, x[:subset]), goal, tolerance, error, subset))
    return result


def modulus_error(ours: Any, theirs: Any, *, samples: int) -> float:
    """The worst relative error of one scale's modulus, up to a factor, over the first signal.

    Peers differ in scaling, in padding and beyond Nyquist. So this leaves out all within four scales of an
    edge, and the scales below 4.
    """
    ours, theirs = np.asarray(ours)[0], np.asarray(theirs)[0]
    if ours.shape != theirs.shape:
        return np.inf
    errors = []
    for scale, our_row, their_row in zip(SCALES, ours, theirs, strict=True):
        margin = int(np.ceil(4 * scale * len(our_row) / samples))
        if scale >= 4 and 4 * margin <= len(our_row):
            a, b = (np.abs(row[margin:-margin]).astype(np.float64) for row in (our_row, their_row))
            errors.append(np.linalg.norm(a / np.linalg.norm(a) - b / np.linalg.norm(b)))
    return float(np.max(errors))
