"""`jb.istft` against PyTorch, librosa, SciPy and `jax.scipy.signal`, all in float32.

The taper is Hamming's, since PyTorch refuses one that hides the first sample.
"""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import fft, signal

import jaxbearing as jb
from benchmarks.cases.spectrogram import FULL, QUICK, stft_peers
from benchmarks.harness import Call, Workload, torch_device


def with_torch(spectra: np.ndarray, size: int, hop: int) -> dict[str, Call]:
    import torch

    values, taper = (a.to(torch_device()) for a in (torch.from_numpy(spectra), torch.hamming_window(size)))
    invert = partial(torch.istft, n_fft=size, hop_length=hop, window=taper, center=False)
    calls: dict[str, Call] = {"whole": partial(invert, values)}
    if len(spectra) > 32:
        calls["chunks of 32"] = lambda: torch.cat([invert(part) for part in values.split(32)])
    return calls


def with_librosa(spectra: np.ndarray, size: int, hop: int) -> Call:
    import librosa

    return partial(librosa.istft, spectra, n_fft=size, hop_length=hop, window=_taper(size), center=False)


def with_scipy(spectra: np.ndarray, size: int, hop: int) -> Call:
    def call() -> np.ndarray:
        with fft.set_workers(-1):
            return _in_scipy_s_terms(signal.istft, spectra, size, hop)

    return call


def with_jax_scipy(spectra: np.ndarray, size: int, hop: int) -> Call:
    invert = partial(_in_scipy_s_terms, jax.scipy.signal.istft, size=size, hop=hop)
    return partial(jax.jit(invert), jnp.asarray(spectra))


def _in_scipy_s_terms(istft: Callable, spectra: np.ndarray, size: int, hop: int) -> np.ndarray:
    taper = _taper(size)
    return istft(spectra, 1, taper, size, size - hop, size, boundary=False)[1] / taper.sum()


def _taper(size: int) -> np.ndarray:
    return signal.get_window("hamming", size).astype(np.float32)


PEERS: dict[str, Callable] = {
    "PyTorch": with_torch,
    "librosa": with_librosa,
    "SciPy": with_scipy,
    "jax.scipy": with_jax_scipy,
}


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples, size, hop in QUICK if quick else FULL:
        x = np.random.default_rng(0).standard_normal((signals, samples), np.float32)
        spectra = jb.stft(x, size=size, hop=hop, taper="hamming")
        ours = partial(jb.istft, spectra, size=size, hop=hop, taper="hamming")
        peers = stft_peers(PEERS, np.array(spectra), size, hop)
        yield Workload(f"{signals} x {samples}, size {size}, hop {hop}", ours, peers, signals)
