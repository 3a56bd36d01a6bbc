"""A method's training step (loss, gradients, Adam) in jaxbearing, on stock Flax layers, and in PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.harness import Call, Peer, Workload, torch_device
from jaxbearing.method import Context, Method
from jaxbearing.training import parallel, steps
from jaxbearing.training.loop import new_network
from jaxbearing.training.targets import TARGETS

CLASSES = 10
STEPS = 4  # per call, since the trainer too runs several steps per dispatch
RATE = 1e-5  # low, since Adam amplifies the rounding in which the sides differ


def with_flax(network: nnx.Module, features: dict, truth: np.ndarray, precision: str) -> Call:
    """The trainer's own compiled steps. Returns the summed objective, as every side does."""
    devices = parallel.choose_devices(1)
    graph, state = steps.start(network, devices, precision)
    examples = parallel.replicate((features, truth), devices)
    picks, rates = np.arange(len(truth), dtype=np.int32).reshape(STEPS, -1), np.full(STEPS, RATE, np.float32)

    def call() -> float:
        nonlocal state
        state, scores = steps.advance(graph, TARGETS["class"], devices, state, examples, picks, rates)
        return float(scores[0])

    return call


def on_stock_conv(network: nnx.Module) -> nnx.Module:
    stock = nnx.clone(network)
    stock.set_attributes(nnx.Conv, conv_general_dilated=jax.lax.conv_general_dilated)
    return stock


def forward_flops(network: nnx.Module, features: dict) -> float:
    """XLA's count for plain convolutions."""
    graph, state = nnx.split(on_stock_conv(network))
    forward = jax.jit(lambda state, features: nnx.merge(graph, state, copy=True)(features))
    return (forward.lower(state, features).cost_analysis() or {}).get("flops", 0)


def with_stock_conv(network: nnx.Module, features: dict, truth: np.ndarray) -> Call:
    """A Python loop of single steps, because `lax.conv`'s gradients are far slower inside a compiled loop."""
    devices = parallel.choose_devices(1)
    graph, state = steps.start(on_stock_conv(network), devices)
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


def torch_stepper(module: Any, forward: Callable, precision: str) -> tuple[Callable, Any]:
    """A step from features and labels to the loss, and its optimiser."""
    import torch

    optimizer, device = torch.optim.Adam(module.parameters(), RATE, fused=True), torch_device()

    def step(features: dict, labels: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            each = [torch.nn.functional.cross_entropy(logits, labels) for logits in forward(features)]
        loss = torch.stack(each).sum()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, optimizer


def with_torch(
    network: nnx.Module, features: dict, truth: np.ndarray, precision: str, eager_only: bool
) -> dict[str, Call]:
    import torch

    from benchmarks.twins import twin

    device = torch_device()
    inputs = {name: torch.from_numpy(values).to(device).chunk(STEPS) for name, values in features.items()}
    labels = torch.from_numpy(truth.argmax(axis=1)).to(device).chunk(STEPS)

    def trainer(wrap: Any) -> Call:
        module = twin(network).to(device)
        step, _ = torch_stepper(module, wrap(module), precision)

        def call() -> float:
            losses = [step({name: x[at] for name, x in inputs.items()}, labels[at]) for at in range(STEPS)]
            return float(torch.stack(losses).sum())

        return call

    eager = {"eager": trainer(lambda module: module)}
    return eager if eager_only else {**eager, "compiled": trainer(partial(torch.compile, dynamic=False))}


def untrained(method: Method, count: int) -> tuple[nnx.Module, dict[str, np.ndarray]]:
    """The method's network, and random features of `count` windows."""
    windows, unknown = np.zeros((1, method.channel_count, method.window), np.float32), np.ones(1, np.float32)
    shapes = jax.eval_shape(method.features, windows, Context(unknown, unknown, np.ones((1, 4))))  # type: ignore
    shapes, rng = {key: value.shape[1:] for key, value in shapes.items()}, np.random.default_rng(0)
    features = {key: rng.standard_normal((count, *shape), np.float32) for key, shape in shapes.items()}
    return new_network(method, tuple(shapes.items()), CLASSES, jax.random.key(0)), features


def training_workload(
    name: str, method: Method, eager_only: bool, *, precision: str = "float32", stock: bool = False
) -> Workload:
    """`stock` adds the same network on `nnx.Conv`, and the count of its operations."""
    count, exact = STEPS * method.recipe.batch_size, precision == "float32"
    truth = np.eye(CLASSES, dtype=np.float32)[np.random.default_rng(0).integers(CLASSES, size=count)]
    job = (*untrained(method, count), truth)
    # In bfloat16 the two round at different places.
    rival = partial(with_torch, *job, precision, eager_only)
    peers = [Peer("PyTorch eager" if eager_only else "PyTorch", rival, 2, 1e-3 if exact else 2e-2)]
    if stock:
        peers.append(Peer("stock nnx.Conv", partial(with_stock_conv, *job), goal=1, tolerance=1e-3))
    title = f"{name}{'' if exact else ', ' + precision}, batch {method.recipe.batch_size}, per step"
    flops = 3 * forward_flops(*job[:2]) if stock else 0  # each product has two gradients
    return Workload(title, with_flax(*job, precision), peers, STEPS, flops)
