"""`jb.ssa` and `jb.ssa_components` against pyts, ssalib and batched PyTorch (Gram matrix, `eigh`)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

import jaxbearing as jb
from benchmarks.harness import Call, Peer, Workload, torch_device
from jaxbearing.transforms.grouping import white_noise_peak

# signals, samples, window, rank
QUICK: list[tuple[int, int, int, Any]] = [(32, 2048, 32, 8), (32, 2048, 32, "auto")]  # The second is MFFD's.
FULL = [
    *QUICK,
    (32, 2048, 32, 28),
    (32, 2048, 64, 8),
    (32, 2048, 128, 8),
    (32, 2048, 256, 8),
    (1, 2048, 64, 8),
    (10_000, 2048, 32, 8),
    (1, 1_000_000, 32, 8),
    (32, 2039, 47, 5),
    (1, 2048, 1024, 8),
    *((1, 4096, 1000, rank) for rank in (1, 8, 64, 500, 990)),
]
# signals, samples, window: each component by itself
SPLIT = [(1, 480, 168), (32, 480, 168)]
SHORT_WINDOW = 256  # Batches up to this window have a higher goal against PyTorch.
SSALIB_SAMPLES = 100_000  # ssalib, the slowest peer, sits out longer signals to keep the run short
PYTS_RANK = 64  # Above it, pyts takes seconds for one signal at a long window, and sits out.
LONG_WINDOW = 1000  # From here ssalib runs only its sparse solver, and only for few components.


def with_pyts(x: np.ndarray, window: int, rank: int | None) -> dict[str, Call]:
    """Here and for the other peers, a rank of None gives each component by itself."""
    from pyts.decomposition import SingularSpectrumAnalysis

    analysis = partial(SingularSpectrumAnalysis, window, [list(range(rank))] if rank else None)
    chunks = {"whole": None, "by 4": 4} if len(x) > 4 else {"whole": None}
    return {name: partial(analysis(chunksize=rows).transform, x) for name, rows in chunks.items()}


def with_ssalib(x: np.ndarray, window: int, rank: int | None) -> dict[str, Call]:
    from ssalib import SingularSpectrumAnalysis

    def one(signal: np.ndarray, matrix: str, solver: str) -> np.ndarray:
        analysis = SingularSpectrumAnalysis(signal, window, matrix, solver, standardize=False)
        analysis.decompose(rank if solver == "scipy_sparse" else None)
        return analysis[list(range(rank))] if rank else np.stack([analysis[i] for i in range(window)])

    def each(matrix: str, solver: str) -> np.ndarray:
        return np.stack([one(signal, matrix, solver) for signal in x])

    settings = [("bk_covariance", "numpy_standard"), ("bk_trajectory", "scipy_sparse")]
    settings = settings[window >= LONG_WINDOW :] if rank else settings[:1]
    return {setting[0]: partial(each, *setting) for setting in settings}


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


def torch_splitter(samples: int, window: int) -> Callable:
    """Each component is the convolution of a vector with its scores."""
    import torch

    t = torch.arange(samples, device=torch_device())
    counts = torch.minimum(t + 1, t.flip(0) + 1).clamp(max=window)

    def split(part: torch.Tensor) -> torch.Tensor:
        matrix = part.unfold(-1, window, 1).mT.contiguous()
        basis = torch.linalg.eigh(matrix @ matrix.mT)[1].mT.flip(1)
        spectra = torch.fft.rfft(basis, samples) * torch.fft.rfft(basis @ matrix, samples)
        return torch.fft.irfft(spectra, samples) / counts

    return split


def with_torch(x: np.ndarray, window: int, rank: Any) -> dict[str, Call]:
    import torch

    signals, samples = torch.from_numpy(x).to(torch_device()), x.shape[-1]
    if rank is None:
        transform = torch_splitter(samples, window)
    else:
        transform = torch_denoiser(samples, window, None if rank == "auto" else rank)

    def in_chunks(rows: int) -> torch.Tensor:
        return torch.cat([transform(part) for part in signals.split(rows)])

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


def peers(x: np.ndarray, window: int, rank: Any) -> list[Peer]:
    signals, samples = x.shape
    # PyTorch works in float32, so it is less exact, above all in telling neighbouring components apart.
    torch_tolerance = 1e-3 if rank else 1e-2
    # Function, goal, tolerance, most signals.
    rivals: dict[str, tuple[Callable, float, float, int]] = {
        "pyts": (with_pyts, 10, 1e-4, 16),
        "ssalib": (with_ssalib, 10, 1e-4, 2),
        "PyTorch": (with_torch, 5 if signals > 1 and window <= SHORT_WINDOW else 2, torch_tolerance, 256),
    }
    if rank == "auto":  # The others have no such rule.
        del rivals["pyts"], rivals["ssalib"]
    elif samples > SSALIB_SAMPLES or (window >= LONG_WINDOW and rank > 8):
        del rivals["ssalib"]
        if window >= LONG_WINDOW and rank > PYTS_RANK:
            del rivals["pyts"]
    return [
        Peer(
            name,
            partial(prepare, x[:most], window, rank),
            goal,
            tolerance,
            items=min(signals, most),
            try_one_thread=True,
        )
        for name, (prepare, goal, tolerance, most) in rivals.items()
    ]


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples, window, rank in QUICK if quick else FULL:
        x = noisy_tones(signals, samples)
        ours = partial(jb.ssa, jnp.asarray(x), window=window, rank=rank)
        title = f"{signals} x {samples}, window {window}, rank {rank}"
        yield Workload(title, ours, peers(x, window, rank), signals)
    for signals, samples, window in SPLIT[:1] if quick else SPLIT:
        x = noisy_tones(signals, samples)
        ours = partial(jb.ssa_components, jnp.asarray(x), window=window, groups=range(window))
        yield Workload(
            f"{signals} x {samples}, all {window} components", ours, peers(x, window, None), signals
        )
