"""`jb.cwt` with the Morse and Ricker wavelets and with a function, at 64 scales from 2 to 128.

The peers are ssqueezepy, and one batched FFT in PyTorch with the responses stored beforehand.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy.fft import next_fast_len

import jaxbearing as jb
from benchmarks.cases._wavelets import OMEGA0, SCALES, modulus_error, paul
from benchmarks.harness import Call, Peer, Workload, torch_device

# signals, samples
QUICK = [(32, 512)]
FULL = [*QUICK, (1, 512), (1, 200_000)]
BETA = OMEGA0**2 / 3


def morse(omega: Any) -> Any:
    ratio = omega.clip(0) / OMEGA0
    return ratio**BETA * np.exp(BETA / 3 * (1 - ratio**3))


def ricker(omega: Any) -> Any:
    return omega**2 * np.exp(-(omega**2) / 2)


# What `jb.cwt` is given, and the spectrum that the peers are given, which may differ by a factor.
WAVELETS: dict[str, tuple[Any, Callable]] = {
    "morse": ("morse", morse),
    "ricker": ("ricker", ricker),
    "a function": (paul, paul),
}


def with_ssqueezepy(x: np.ndarray, spectrum: Callable) -> dict[str, Call]:
    import ssqueezepy

    wavelet = ssqueezepy.Wavelet(lambda omega: spectrum(omega.astype(float)).astype(np.float32))

    def transform(padtype: str | None) -> np.ndarray:
        options = {"l1_norm": False, "cache_wavelet": True, "nan_checks": False}
        return ssqueezepy.cwt(x, wavelet, SCALES, padtype=padtype, **options)[0]

    return {"unpadded": partial(transform, None), "padded": partial(transform, "zero")}


def with_torch(x: np.ndarray, spectrum: Callable) -> Call:
    import torch

    size = next_fast_len(x.shape[1] + min(x.shape[1], 8 * int(SCALES.max())))
    stored = spectrum(np.outer(SCALES, 2 * np.pi * np.fft.fftfreq(size))).astype(np.float32)
    signals, responses = (torch.from_numpy(a).to(torch_device()) for a in (x, stored))

    def transform(part: torch.Tensor) -> torch.Tensor:
        return torch.fft.ifft(torch.fft.fft(part, size)[:, None] * responses)[..., : x.shape[1]]

    return lambda: torch.cat([transform(part) for part in signals.split(len(x) if signals.is_cuda else 8)])


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples in QUICK if quick else FULL:
        x = np.random.default_rng(0).standard_normal((signals, samples), np.float32)
        error = partial(modulus_error, samples=samples)
        for name, (wavelet, spectrum) in WAVELETS.items():
            peers = [
                Peer(
                    "ssqueezepy", partial(with_ssqueezepy, x[:32], spectrum), 2, 1e-2, error, min(signals, 32)
                ),
                Peer("PyTorch", partial(with_torch, x, spectrum), 2, 1e-2, error, try_one_thread=True),
            ]
            ours = partial(jb.cwt, jnp.asarray(x), SCALES, wavelet=wavelet)
            yield Workload(f"{name}, {signals} x {samples}", ours, peers, signals)
