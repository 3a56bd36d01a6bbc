"""A method's training step (loss, gradients, Adam) in jaxbearing, on stock Flax layers, and in PyTorch."""

from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.harness import Call, Peer, Workload
from jaxbearing.method import Context, Method
from jaxbearing.training import parallel, steps
from jaxbearing.training.loop import new_network
from jaxbearing.training.targets import TARGETS

CLASSES = 10
STEPS = 4  # per call, since the trainer too runs several steps per dispatch
RATE = 1e-5  # low, since Adam amplifies the rounding in which the sides differ


def with_flax(network: nnx.Module, features: dict, truth: np.ndarray) -> Call:
    """The trainer's own compiled steps. Returns the summed objective, as every side does."""
    devices = parallel.choose_devices(1)
    graph, state = steps.start(network, devices)
    examples = parallel.replicate((features, truth), devices)
    picks, rates = np.arange(len(truth), dtype=np.int32).reshape(STEPS, -1), np.full(STEPS, RATE, np.float32)

    def call() -> float:
        nonlocal state
        state, scores = steps.advance(graph, TARGETS["class"], devices, state, examples, picks, rates)
        return float(scores[0])

    return call


def with_stock_conv(network: nnx.Module, features: dict, truth: np.ndarray) -> Call:
    """A Python loop of single steps, because `lax.conv`'s gradients are far slower inside a compiled loop."""
    stock = nnx.clone(network)
    stock.set_attributes(
        nnx.Conv, conv_general_dilated=jax.lax.conv_general_dilated, raise_if_not_found=False
    )
    devices = parallel.choose_devices(1)
    graph, state = steps.start(stock, devices)
    step = parallel.over_devices(partial(steps.step, graph, TARGETS["class"], rate=RATE), devices)
    batches = [
        parallel.replicate(jax.tree.map(lambda x, rows=rows: x[rows], (features, truth)), devices)
        for rows in np.arange(len(truth)).reshape(STEPS, -1)
    ]

    def call() -> float:
        nonlocal state
        total = 0.0
        for batch in batches:
            state, scores = step(state, batch)
            total += float(np.asarray(scores)[0, 0])
        return total

    return call


def with_torch(network: nnx.Module, features: dict, truth: np.ndarray, quick: bool) -> dict[str, Call]:
    import torch

    from benchmarks.twins import twin

    device = "cuda" if jax.default_backend() == "gpu" and torch.cuda.is_available() else "cpu"
    inputs = {name: torch.from_numpy(values).to(device).chunk(STEPS) for name, values in features.items()}
    labels = torch.from_numpy(truth.argmax(axis=1)).to(device).chunk(STEPS)

    def trainer(wrap: Any) -> Call:
        module = twin(network).to(device)
        optimizer, forward = torch.optim.Adam(module.parameters(), RATE, fused=True), wrap(module)

        def call() -> float:
            losses = []
            for step in range(STEPS):
                optimizer.zero_grad()
                outputs = forward({name: chunks[step] for name, chunks in inputs.items()})
                loss = torch.stack(
                    [torch.nn.functional.cross_entropy(y, labels[step]) for y in outputs]
                ).sum()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
            return float(torch.stack(losses).sum())

        return call

    eager = {"eager": trainer(lambda module: module)}
    return eager if quick else {**eager, "compiled": trainer(partial(torch.compile, dynamic=False))}


def training_workload(name: str, method: Method, quick: bool) -> Workload:
    rng, count = np.random.default_rng(0), STEPS * method.recipe.batch_size
    windows, unknown = np.zeros((1, method.channel_count, method.window), np.float32), np.ones(1, np.float32)
    shapes = jax.eval_shape(method.features, windows, Context(unknown, unknown, np.ones((1, 4))))  # type: ignore
    shapes = {key: value.shape[1:] for key, value in shapes.items()}
    features = {key: rng.standard_normal((count, *shape), np.float32) for key, shape in shapes.items()}
    truth = np.eye(CLASSES, dtype=np.float32)[rng.integers(CLASSES, size=count)]
    job = (new_network(method, tuple(shapes.items()), CLASSES, jax.random.key(0)), features, truth)
    peers = [
        Peer("PyTorch", partial(with_torch, *job, quick), goal=2, tolerance=1e-3),
        Peer("stock nnx.Conv", partial(with_stock_conv, *job), goal=1, tolerance=1e-3),
    ]
    return Workload(f"{name}, batch {method.recipe.batch_size}, per step", with_flax(*job), peers, STEPS)
