"""`jb.ssa` against pyts, ssalib and a batched PyTorch version (Gram matrix, `eigh`)."""

from collections.abc import Callable, Iterator
from functools import partial

import jax.numpy as jnp
import numpy as np

import jaxbearing as jb
from benchmarks.harness import Call, Peer, Workload, torch_device
from jaxbearing.transforms.grouping import white_noise_peak

# signals, samples, window, rank
QUICK = [(32, 2048, 32, 8), (32, 2048, 64, 8)]
FULL = [
    *QUICK,
    (32, 2048, 128, 8),
    (32, 2048, 256, 8),
    (1, 2048, 64, 8),
    (10_000, 2048, 32, 8),
    (1, 1_000_000, 32, 8),
    (32, 2039, 47, 5),
    (1, 2048, 1024, 8),
    *((1, 4096, 1000, rank) for rank in (1, 8, 64, 500)),
]
SSALIB_SAMPLES = 100_000  # ssalib, the slowest peer, sits out longer signals to keep the run short
LONG_WINDOW = 1000  # From here ssalib runs only its sparse solver, and only for few components.


def with_pyts(x: np.ndarray, window: int, rank: int) -> dict[str, Call]:
    from pyts.decomposition import SingularSpectrumAnalysis

    analysis = partial(SingularSpectrumAnalysis, window, [list(range(rank))])
    chunks = {"whole": None, "by 4": 4} if len(x) > 4 else {"whole": None}
    return {name: partial(analysis(chunksize=rows).transform, x) for name, rows in chunks.items()}


def with_ssalib(x: np.ndarray, window: int, rank: int) -> dict[str, Call]:
    from ssalib import SingularSpectrumAnalysis

    def one(signal: np.ndarray, matrix: str, solver: str) -> np.ndarray:
        analysis = SingularSpectrumAnalysis(signal, window, matrix, solver, standardize=False)
        return analysis.decompose(rank if solver == "scipy_sparse" else None)[list(range(rank))]

    def each(matrix: str, solver: str) -> np.ndarray:
        return np.stack([one(signal, matrix, solver) for signal in x])

    settings = [("bk_covariance", "numpy_standard"), ("bk_trajectory", "scipy_sparse")]
    return {setting[0]: partial(each, *setting) for setting in settings[window >= LONG_WINDOW :]}


def torch_denoiser(samples: int, window: int, rank: int | None) -> Callable:
    """A rank of None is chosen for each signal, as `rank="auto"` does."""
    import torch

    t = torch.arange(samples, device=torch_device())
    counts = torch.minimum(t + 1, t.flip(0) + 1).clamp(max=window)

    def denoise(part: torch.Tensor) -> torch.Tensor:
        matrix = part.unfold(-1, window, 1).mT.contiguous()
        energies, basis = torch.linalg.eigh(matrix @ matrix.mT)
        if rank is None:
            noise_level = energies.cumsum(-1) / (t[:window] + 1)
            is_signal = energies > white_noise_peak(window, samples) * noise_level
            basis = basis * is_signal.flip(-1).cumprod(-1).flip(-1)[:, None]
        else:
            basis = basis[..., -rank:]
        padded = torch.nn.functional.pad(basis @ (basis.mT @ matrix), (0, window))
        return padded.flatten(1)[:, :-window].unflatten(1, (window, -1)).sum(1) / counts

    return denoise


def with_torch(x: np.ndarray, window: int, rank: int) -> dict[str, Call]:
    import torch

    signals, denoise = torch.from_numpy(x).to(torch_device()), torch_denoiser(x.shape[-1], window, rank)

    def in_chunks(rows: int) -> torch.Tensor:
        return torch.cat([denoise(part) for part in signals.split(rows)])

    chunks = {min(len(x), rows) for rows in ((8, 32) if signals.is_cpu else (32, len(x)))}
    return {f"by {rows}": partial(in_chunks, rows) for rows in chunks}


def noisy_tones(signals: int, samples: int) -> np.ndarray:
    """Five tones of falling strength in white noise."""
    random = np.random.default_rng(0)
    x = random.standard_normal((signals, samples), np.float32)
    for tone in range(5):
        frequencies = random.uniform(0.3 + 0.5 * tone, 0.5 + 0.5 * tone, (signals, 1))
        x += np.sin(frequencies * np.arange(samples)) * 2 * 0.7**tone
    return x


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples, window, rank in QUICK if quick else FULL:
        x = noisy_tones(signals, samples)
        # Name, function, goal, tolerance, most signals. PyTorch works in float32, so it is less exact.
        rivals: list[tuple[str, Callable, float, float, int]] = [
            ("pyts", with_pyts, 10, 1e-4, 16),
            ("ssalib", with_ssalib, 10, 1e-4, 2),
            ("PyTorch", with_torch, 2, 1e-3, 256),
        ]
        peers = []
        for name, prepare, goal, tolerance, most in rivals:
            too_long = samples > SSALIB_SAMPLES or (window >= LONG_WINDOW and rank > 8)
            if name == "ssalib" and too_long:
                continue
            call = partial(prepare, x[:most], window, rank)
            peers.append(Peer(name, call, goal, tolerance, items=min(signals, most), try_one_thread=True))
        ours = partial(jb.ssa, jnp.asarray(x), window=window, rank=rank)
        yield Workload(f"{signals} x {samples}, window {window}, rank {rank}", ours, peers, signals)
