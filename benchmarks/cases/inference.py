"""MFFD's and MTSF-FM's networks on a batch, and one window through a loaded model, against PyTorch."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from flax import nnx

import jaxbearing as jb
from benchmarks.cases import ssa, statistics
from benchmarks.harness import Call, Peer, Workload, relative_error, torch_device
from benchmarks.training import CLASSES, forward_flops, untrained
from jaxbearing.data.windows import Windows
from jaxbearing.methods import mffd, mtsf_fm
from jaxbearing.training.features import BATCH, Scaling, extract

RATE = statistics.SAMPLE_RATE
TorchFeatures = Callable[[], dict[str, Any]]


def mffd_features(method: mffd.MFFD, x: np.ndarray) -> TorchFeatures:
    import torch

    unit, taper = np.empty_like(x), torch.hann_window(method.frame)
    denoise, *_ = ssa.with_torch(unit, method.ssa_window, method.ssa_rank or method.ssa_window).values()

    def features() -> dict[str, Any]:
        np.divide(x, x.std(axis=1, keepdims=True), out=unit)
        clean = denoise()
        options = {"window": taper, "center": False, "return_complex": True}
        image = torch.stft(clean[:1], method.frame, method.frame // 4, **options).abs()  # type: ignore
        return {"image": (image + mffd.IMAGE_FLOOR).log().mT, "series": clean[-1:, :, None]}

    return features


def mtsf_fm_features(method: mtsf_fm.MTSFFM, x: np.ndarray) -> TorchFeatures:
    import torch

    length, scales, signal = 2 * method.window, method.scales[..., None], torch.from_numpy(x[0])
    u = np.fft.fftfreq(length, 1 / length) / scales
    wavelets = np.exp(1j * method.omega0 * u - u**2 / 2) / np.sqrt(scales)
    bank = torch.from_numpy(np.fft.fft(wavelets).astype(np.complex64))
    thirteen, *_ = statistics.prepare(x, statistics.shape_with_numpy).values()

    def features() -> dict[str, Any]:
        coefficients = torch.fft.ifft(torch.fft.fft(signal, length) * bank)[..., : method.window]
        columns = torch.view_as_real(coefficients).reshape(*bank.shape[:2], method.image_size, -1)
        moduli = torch.linalg.vector_norm(columns, dim=-1)
        decibels = 20 * (moduli / moduli.amax(dim=(1, 2), keepdim=True)).log10()
        images = (1.5 * (1 + decibels / method.image_db) + method.stretch_offset).clamp(0, 1)
        values = thirteen()
        values[:, mtsf_fm.SIZES] = np.log(values[:, mtsf_fm.SIZES])
        rows = images.permute(2, 1, 0).flatten(1)[None]
        return {"images": rows, "statistics": torch.from_numpy(values).float()}

    return features


def as_tensors(features: dict[str, np.ndarray]) -> TorchFeatures:
    import torch

    return lambda: {name: torch.from_numpy(values) for name, values in features.items()}


def with_torch(network: nnx.Module, prepare: Callable[[], TorchFeatures], quick: bool) -> dict[str, Call]:
    import torch

    from benchmarks.twins import twin

    device = torch_device()
    features, module = prepare(), twin(network).to(device).eval()

    @torch.no_grad()
    def logits(forward: Callable) -> np.ndarray:
        return forward({name: values.to(device) for name, values in features().items()})[0].cpu().numpy()

    calls: dict[str, Call] = {"eager": partial(logits, module)}
    if not quick:
        calls["compiled"] = partial(logits, torch.compile(module, dynamic=False, options={"freezing": True}))
    return calls


def loaded_model(method: jb.Method, network: nnx.Module, recording: jb.Recording) -> jb.Model:
    """Familiar with the recording, and with a scaling that keeps its features within 1."""
    windows, channel_rms = Windows.cut([recording], method.window, method.hop), [1.0] * method.channel_count
    features = extract(method, windows, channel_rms)
    peaks = {name: np.abs(x).reshape(-1, x.shape[-1]).max(axis=0, initial=1) for name, x in features.items()}
    means = {name: [0.0] * len(values) for name, values in peaks.items()}
    model = jb.Model(
        method,
        network,
        classes=tuple(map(str, range(CLASSES))),
        channels=tuple(recording.channels),
        sample_rate=RATE,
        scaling=Scaling(channel_rms, means, {name: values.tolist() for name, values in peaks.items()}),
        shapes={name: x.shape[1:] for name, x in features.items()},
        simulated=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        model.acquainted_with(windows).save(folder)
        return jb.load_model(folder)


def scaled(model: jb.Model, prepare: Callable, x: np.ndarray) -> TorchFeatures:
    import torch

    features = prepare(model.method, x)
    deviations = {name: torch.tensor(values) for name, values in model.scaling.deviations.items()}
    return lambda: {name: values / deviations[name] for name, values in features().items()}


def odds_error(prediction: Any, logits: np.ndarray) -> float:
    ours = np.log(prediction.window_probabilities)
    return relative_error(ours - ours.mean(), logits - logits.mean())


def _workloads(method: Any, torch_features: Callable, quick: bool) -> Iterator[Workload]:
    network, features = untrained(method, BATCH)
    x = ssa.noisy_tones(method.channel_count, method.window)
    x -= x.mean(axis=1, keepdims=True)
    recording = jb.Recording({str(index): samples for index, samples in enumerate(x)}, RATE)
    model = loaded_model(method, network, recording)

    peer = Peer("PyTorch", partial(with_torch, network, partial(as_tensors, features), quick), 2, 1e-3)
    title, flops = f"{method.name}'s network, batch {BATCH}", forward_flops(network, features)
    yield Workload(title, lambda: model.forward(features).logits, [peer], flops=flops)
    whole = partial(with_torch, network, partial(scaled, model, torch_features, x), quick)
    peer = Peer("PyTorch", whole, 2, 2e-2, odds_error, try_one_thread=True)
    title = f"{method.name}, predict on one window of {1e3 * method.window / RATE:.0f} ms"
    yield Workload(title, partial(model.predict, recording), [peer])


def workloads(quick: bool) -> Iterator[Workload]:
    if not quick:
        yield from _workloads(mffd.MFFD(), mffd_features, quick)
    yield from _workloads(mtsf_fm.MTSFFM(), mtsf_fm_features, quick)
