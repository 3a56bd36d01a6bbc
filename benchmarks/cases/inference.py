"""MFFD's and MTSF-FM's networks on a batch, and `predict` on one window and on files, against PyTorch."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from flax import nnx
from numpy.lib.stride_tricks import sliding_window_view

import jaxbearing as jb
from benchmarks.cases import ssa, statistics
from benchmarks.harness import Call, Peer, Workload, relative_error, torch_device
from benchmarks.training import CLASSES, Job, forward_flops
from jaxbearing.data.windows import Windows
from jaxbearing.inference.batching import (
    BLOCK,
    batches,
    download,
    map_batches,
    on_first_device,
    prediction_batch,
)
from jaxbearing.inference.forward import Scaling, classify, for_inference, host_features

RATE = statistics.SAMPLE_RATE
FILES, LONGEST_SECONDS = 200, 1.0


def with_torch(network: nnx.Module, job: Callable[[Callable], Call], compile_too: bool) -> dict[str, Call]:
    """`job` makes the call to time, from a function of features to logits."""
    import torch

    from benchmarks.twins import twin

    device = torch_device()
    module = twin(network).to(device).eval()

    @torch.no_grad()
    def logits(forward: Callable, features: dict) -> np.ndarray:
        return forward({name: torch.as_tensor(x).to(device) for name, x in features.items()})[0].cpu().numpy()

    forms: dict[str, Callable] = {"eager": module}
    if compile_too:
        forms["compiled"] = torch.compile(module, dynamic=False, options={"freezing": True})
    return {name: job(partial(logits, forward)) for name, forward in forms.items()}


def from_windows(model: jb.Model, read: Callable[[], Iterable[np.ndarray]], logits: Callable) -> Call:
    """The peer only cuts, centres and scores, where `predict` also checks and draws a timeline."""
    from benchmarks.cases._torch_features import standardised

    method, features = model.method, standardised(model.method, model.scaling)

    def scored(x: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(x, method.window, axis=1)[:, :: method.hop].swapaxes(0, 1)
        return logits(features(windows - windows.mean(axis=2, keepdims=True)))

    return lambda: np.concatenate([scored(x) for x in read()])


def loaded_model(method: jb.Method, network: nnx.Module, recording: jb.Recording) -> jb.Model:
    """Familiar with the recording, and with a scaling that keeps its features within 1."""
    windows, channel_rms = Windows.cut([recording], method.window, method.hop), [1.0] * method.channel_count
    features = host_features(method, windows, channel_rms)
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
        model.fit_novelty(windows).save(folder)
        return jb.load_model(folder)


def odds_error(predictions: list, logits: np.ndarray) -> float:
    ours = np.log(np.concatenate([prediction.window_probabilities for prediction in predictions]))
    return centred_error(ours, logits)


def centred_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Logits that differ by a constant give the same probabilities."""
    return relative_error(*(x - x.mean(axis=1, keepdims=True) for x in (ours, theirs)))


def network_alone(job: Job) -> Call:
    """The second half of `model.logits`, in the same batches."""
    weights, scaling = for_inference(job.network), on_first_device(job.scaling.arrays())
    size = prediction_batch(job.batch, job.method.channel_count * job.method.window)
    raw = job.table.on_host()
    parts = [on_first_device({name: x[rows] for name, x in raw.items()}) for rows in batches(job.batch, size)]

    def logits(features: dict) -> np.ndarray:
        return download(classify(job.method, weights, scaling, features).logits, size)

    return lambda: np.concatenate(map_batches(job.method, logits, parts))


def _workloads(method: jb.Method, quick: bool) -> Iterator[Workload]:
    job = Job.of(method, steps=1)
    network, features = job.network, job.features()
    x = ssa.noisy_tones(method.channel_count, int(LONGEST_SECONDS * RATE))
    names = [str(index + 1) for index in range(len(x))]
    model = loaded_model(method, network, jb.Recording(dict(zip(names, x, strict=True)), RATE))

    peer = Peer("PyTorch", partial(with_torch, network, lambda f: partial(f, features), not quick), 2, 1e-3)
    title, flops = f"{method.name}'s network, batch {job.batch}", forward_flops(network, features)
    yield Workload(title, network_alone(job), [peer], flops=flops)

    def rival(read: Callable, compile_too: bool) -> Peer:
        prepare = partial(with_torch, network, partial(from_windows, model, read), compile_too)
        return Peer("PyTorch", prepare, 2, 2e-2, odds_error, try_one_thread=True)

    window = x[:, : method.window]
    recording = jb.Recording(dict(zip(names, window, strict=True)), RATE)
    title = f"{method.name}, predict on one window of {1e3 * method.window / RATE:.0f} ms"
    yield Workload(title, lambda: [model.predict(recording)], [rival(lambda: [window], not quick)])
    if quick:
        return
    for count in (BLOCK, 32 * BLOCK):
        long = ssa.noisy_tones(method.channel_count, method.window + (count - 1) * method.hop)
        X = sliding_window_view(long, method.window, axis=1)[:, :: method.hop].swapaxes(0, 1).copy()
        span = (BLOCK - 1) * method.hop + method.window  # The peer is quickest on a block at a time.
        parts = [long[:, rows.start * method.hop :][:, :span] for rows in batches(count)]
        peer = replace(rival(parts.copy, True), error=centred_error)
        yield Workload(
            f"{method.name}, logits of {count} windows, per window", partial(model.logits, X), [peer], count
        )
    with tempfile.TemporaryDirectory() as folder:
        lengths = np.linspace(method.window, x.shape[1], FILES, dtype=int)
        paths = [Path(folder, f"{length}.npy") for length in lengths]
        for path, length in zip(paths, lengths, strict=True):
            np.save(path, x[:, :length].T)
        yield Workload(
            f"{method.name}, predict on {FILES} files of up to {LONGEST_SECONDS:g} s, per file",
            lambda: [model.predict(jb.read(path, sample_rate=RATE)) for path in paths],
            [rival(lambda: (np.load(path).T for path in paths), False)],  # each length would compile anew
            FILES,
        )


def workloads(quick: bool) -> Iterator[Workload]:
    if not quick:
        yield from _workloads(jb.methods.MFFD(), quick)
    yield from _workloads(jb.methods.MTSFFM(), quick)
