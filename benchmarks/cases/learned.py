"""The gradient of an image by its taper, and by its wavelet scales, against PyTorch's autograd."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxbearing as jb
from benchmarks.cases._transforms import noise
from benchmarks.cases._wavelets import OMEGA0, SCALES
from benchmarks.harness import Call, Peer, Workload, torch_device

SIZE, HOP, WIDTH = 128, 32, 32


def torch_spectrogram(x: Any, taper: Any) -> Any:
    import torch

    return torch.stft(x, SIZE, HOP, window=taper, center=False, return_complex=True).abs()


def torch_scalogram(x: Any, scales: Any) -> Any:
    import torch

    length = x.shape[1]
    u = torch.arange(length + 1, device=x.device) / scales[:, None]
    wavelets = torch.polar(np.pi**-0.25 * torch.exp(-u.clamp(max=12).square() / 2), OMEGA0 * u)
    responses = torch.fft.hfft(wavelets) * scales.rsqrt()[:, None]
    coefficients = torch.fft.ifft(torch.fft.fft(x, 2 * length)[:, None] * responses)[..., :length]
    return (
        torch.view_as_real(coefficients)
        .square()
        .reshape(len(x), len(scales), WIDTH, -1)
        .mean(3)
        .mul(2)
        .sqrt()
    )


def with_torch(image: Callable, x: jax.Array, values: np.ndarray) -> dict[str, Call]:
    import torch

    signals, learned = (torch.from_numpy(np.array(a, np.float32)).to(torch_device()) for a in (x, values))
    learned.requires_grad_()

    def gradient(rows: int) -> Any:
        return sum(
            torch.autograd.grad(image(part, learned).sum(), learned)[0] for part in signals.split(rows)
        )

    return {f"chunks of {rows}": partial(gradient, rows) for rows in (8, 32, 256) if rows <= len(x)}


# The samples in a window, the first values of what is learned, our image and PyTorch's.
IMAGES: dict[str, tuple[int, np.ndarray, Callable, Callable]] = {
    "taper": (
        2048,
        np.hanning(SIZE),
        lambda x, w: jb.spectrogram(x, size=SIZE, hop=HOP, taper=w),
        torch_spectrogram,
    ),
    "scales": (512, SCALES, partial(jb.scalogram, width=WIDTH), torch_scalogram),
}


def gradient_of_sum(image: Callable) -> Callable:
    return jax.jit(jax.grad(lambda x, values: image(x, values).sum(), argnums=1))


def workloads(quick: bool) -> Iterator[Workload]:
    for signals in (32,) if quick else (32, 1000):
        for name, (samples, values, image, torch_image) in IMAGES.items():
            x = noise(signals, samples)
            ours = partial(gradient_of_sum(image), x, jnp.asarray(values))
            peer = Peer("PyTorch", partial(with_torch, torch_image, x, values), 2, 1e-3, try_one_thread=True)
            yield Workload(f"{name}, {signals} x {samples}", ours, [peer], signals)
