"""`jb.spectrogram` against PyTorch, librosa, SciPy and `jax.scipy.signal`, all in float32."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxbearing as jb
from benchmarks.harness import Call, Peer, Workload, torch_device

# signals, samples, size, hop
QUICK = [(32, 2048, 128, 32), (1, 2048, 128, 32)]
FULL = [
    *QUICK,
    (32, 2048, 64, 32),
    (10_000, 2048, 128, 32),
    (1, 1_000_000, 1024, 256),
    (32, 2039, 101, 37),
]
PEER_SIGNALS = 1000


def with_torch(x: np.ndarray, size: int, hop: int) -> dict[str, Call]:
    import torch

    signals, taper = (values.to(torch_device()) for values in (torch.from_numpy(x), torch.hann_window(size)))

    def stft(part: torch.Tensor) -> torch.Tensor:
        return torch.stft(part, size, hop, window=taper, center=False, return_complex=True)

    def by_squares(part: torch.Tensor) -> torch.Tensor:
        spectra = stft(part)
        return spectra.real.square().addcmul_(spectra.imag, spectra.imag).sqrt_()

    calls: dict[str, Call] = {"abs": lambda: stft(signals).abs(), "squares": lambda: by_squares(signals)}
    if len(x) > 32:
        calls["squares, chunks of 32"] = lambda: torch.cat([by_squares(part) for part in signals.split(32)])
    return calls


def with_librosa(x: np.ndarray, size: int, hop: int) -> Call:
    import librosa

    taper = librosa.filters.get_window("hann", size).astype(np.float32)
    return lambda: np.abs(librosa.stft(x, n_fft=size, hop_length=hop, window=taper, center=False))


def with_scipy(x: np.ndarray, size: int, hop: int) -> Call:
    from scipy import fft, signal

    taper = signal.get_window("hann", size).astype(np.float32)

    def call() -> np.ndarray:
        with fft.set_workers(-1):
            spectra = signal.stft(x, 1, taper, size, size - hop, boundary=None, padded=False)[2]
        return np.abs(spectra) * taper.sum()

    return call


def with_jax_scipy(x: np.ndarray, size: int, hop: int) -> Call:
    @jax.jit
    def modulus(x: jax.Array) -> jax.Array:
        spectra = jax.scipy.signal.stft(x, 1, "hann", size, size - hop, boundary=None, padded=False)[2]
        return jnp.abs(spectra) * (size / 2)

    return partial(modulus, jnp.asarray(x))


PEERS: dict[str, Callable] = {
    "PyTorch": with_torch,
    "librosa": with_librosa,
    "SciPy": with_scipy,
    "jax.scipy": with_jax_scipy,
}


def stft_peers(preparations: Mapping[str, Callable], x: np.ndarray, size: int, hop: int) -> list[Peer]:
    peers = []
    for name, prepare in preparations.items():
        subset = PEER_SIGNALS if len(x) > PEER_SIGNALS and name != "PyTorch" else None
        call = partial(prepare, x[:subset], size, hop)
        peers.append(Peer(name, call, 2, 1e-5, items=subset, try_one_thread=name == "PyTorch"))
    return peers


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples, size, hop in QUICK if quick else FULL:
        x = np.random.default_rng(0).standard_normal((signals, samples), np.float32)
        peers = stft_peers(PEERS, x, size, hop)
        ours = partial(jb.spectrogram, jnp.asarray(x), size=size, hop=hop)
        flops = signals * ((samples - size) // hop + 1) * 2.5 * size * np.log2(size)  # of real FFTs
        yield Workload(f"{signals} x {samples}, size {size}, hop {hop}", ours, peers, signals, flops)
