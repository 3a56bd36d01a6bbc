"""The features of MFFD and MTSF-FM by the fastest peers, from NumPy `[batch, channel, time]` to tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.cases import ssa, statistics
from benchmarks.harness import torch_device
from jaxbearing.inference.forward import Scaling
from jaxbearing.methods import mffd, mtsf_fm
from jaxbearing.methods.ssa_spectrogram import IMAGE_FLOOR, IMPACT_KURTOSIS

Features = Callable[[np.ndarray], dict[str, Tensor]]
CPU_ROWS = 8  # at a time, which keeps the temporaries in cache


def standardised(method: Any, scaling: Scaling) -> Features:
    device = torch_device()
    features = (_mffd if isinstance(method, mffd.MFFD) else _mtsf_fm)(method, device)
    means, deviations = (
        {name: torch.tensor(values, device=device) for name, values in each.items()}
        for each in (scaling.means, scaling.deviations)
    )

    def in_chunks(x: np.ndarray) -> dict[str, Tensor]:
        rows = CPU_ROWS if device == "cpu" else len(x)
        parts = [features(x[first : first + rows]) for first in range(0, len(x), rows)]
        return {
            name: (torch.cat([p[name] for p in parts]) - means[name]) / deviations[name] for name in means
        }

    return in_chunks


def _mffd(method: mffd.MFFD, device: str) -> Features:
    """The default preset's, less the search for a dominant tone, which these signals do not have."""
    denoise = ssa.torch_denoiser(method.window, method.ssa_window, None)
    taper = torch.hann_window(method.frame, device=device)

    def features(x: np.ndarray) -> dict[str, Tensor]:
        unit = torch.from_numpy(x / x.std(axis=2, keepdims=True).clip(1e-30)).to(device)
        clean = denoise(unit.flatten(0, 1)).view_as(unit)
        squares = (unit - clean) ** 2
        has_impacts = (squares**2).mean(2, True) > IMPACT_KURTOSIS * squares.mean(2, True) ** 2
        clean = torch.where(has_impacts, unit, clean)
        options = {"window": taper, "center": False, "return_complex": True}
        image = torch.stft(clean[:, 0], method.frame, method.frame // 4, **options).abs()  # type: ignore
        return {"image": (image + IMAGE_FLOOR).log().mT, "series": clean[:, -1, :, None]}

    return features


def _mtsf_fm(method: mtsf_fm.MTSFFM, device: str) -> Features:
    length, scales = 2 * method.window, method.scales[..., None]
    u = np.fft.fftfreq(length, 1 / length) / scales
    wavelets = np.exp(1j * method.omega0 * u - u**2 / 2) / np.sqrt(scales)
    bank = torch.from_numpy(np.fft.fft(wavelets).astype(np.complex64)).to(device)
    thirteen = statistics.thirteen_of(method.window, statistics.shape_with_numpy)

    def features(x: np.ndarray) -> dict[str, Tensor]:
        spectra = torch.fft.fft(torch.from_numpy(x[:, :, None]).to(device), length)
        coefficients = torch.fft.ifft(spectra * bank)[..., : method.window]
        columns = torch.view_as_real(coefficients).reshape(len(x), *bank.shape[:2], method.image_size, -1)
        moduli = torch.linalg.vector_norm(columns, dim=-1)
        decibels = 20 * (moduli / moduli.amax(dim=(2, 3), keepdim=True)).log10()
        images = (1.5 * (1 + decibels / method.image_db) + method.stretch_offset).clamp(0, 1)
        values = thirteen(x[:, 0])
        values[:, mtsf_fm.SIZES] = np.log(values[:, mtsf_fm.SIZES])
        rows = images.permute(0, 3, 2, 1).flatten(2)
        return {"images": rows, "statistics": torch.from_numpy(values).float().to(device)}

    return features
