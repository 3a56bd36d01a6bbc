"""A method's training steps in jaxbearing, on stock Flax layers, and in PyTorch.

Each side holds the features on its device, and each step gathers its own batch from them.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.harness import Call, Peer, Workload, torch_device
from jaxbearing.data.recording import Recording
from jaxbearing.data.windows import Windows
from jaxbearing.inference.forward import Scaling, standardise
from jaxbearing.methods.base import Method
from jaxbearing.methods.recipe import Recipe
from jaxbearing.training import parallel, steps
from jaxbearing.training.feed import epoch_picks, feed
from jaxbearing.training.loop import new_network
from jaxbearing.training.stepper import Stepper, Work
from jaxbearing.training.table import FeatureTable

CLASSES = 10
# The steps in an epoch, which is one timed call. A large network on a CPU gets few, to keep the run short.
CPU_STEPS, FEW_STEPS, GPU_STEPS = 16, 4, 64
RATE = 1e-5  # low, since Adam amplifies the rounding in which the sides differ
ENDLESS = 10**9  # epochs


@dataclass(frozen=True)
class Job:
    """An untrained network, and the features of simulated noise with random labels."""

    method: Method
    network: nnx.Module
    table: FeatureTable
    scaling: Scaling
    labels: np.ndarray
    batch: int

    @classmethod
    def of(cls, method: Method, steps: int) -> "Job":
        rng, batch = np.random.default_rng(0), method.recipe.batch_size
        noise = rng.standard_normal((method.channel_count, steps * batch * method.window), np.float32)
        recording = Recording({str(index): x for index, x in enumerate(noise)}, 12_000, simulated=True)
        windows = Windows.cut([recording], method.window, method.window)
        unaugmented = replace(method, recipe=replace(method.recipe, draws=1))
        table = FeatureTable.for_training(unaugmented, windows, 0, parallel.choose_devices(1))
        network = new_network(method, tuple(table.shapes.items()), CLASSES, jax.random.key(0))
        return cls(method, network, table, table.scaling(), rng.integers(CLASSES, size=len(windows)), batch)

    @property
    def truth(self) -> np.ndarray:
        return np.eye(CLASSES, dtype=np.float32)[self.labels]

    def features(self) -> dict[str, np.ndarray]:
        return standardise(self.scaling.arrays(), self.table.on_host())

    def epochs(self) -> Iterator[np.ndarray]:
        """The rows `[step, slot]` of each epoch, as the trainer picks them."""
        return (epoch_picks(len(self.table), 1, self.batch, 0, epoch)[0] for epoch in count())


def with_flax(job: Job, precision: Any) -> Call:
    """The trainer's own feed and compiled steps. Returns the epoch's summed objective, as every side does."""
    devices, per_epoch = job.table.devices, len(job.table) // job.batch
    stepper = Stepper.of(replace(job.method, recipe=Recipe(precision=precision)), job.network, devices)
    state = stepper.replicate(steps.first_state(job.method, job.network))
    dispatches = feed(job.table, job.truth, job.scaling, job.batch, seed=0, epochs=ENDLESS)
    schedule = stepper.schedule(np.full(1, RATE, np.float32))

    def call() -> float:
        nonlocal state
        unread = []
        for _, span, examples in dispatches:
            state, scores = stepper.advance(Work(state, examples, schedule, span.stop - span.start))
            unread.append(scores)
            if span.stop == per_epoch:
                break
        return float(sum(scores[0, 0] for scores in jax.device_get(unread)))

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


def with_stock_conv(job: Job) -> Call:
    """A Python loop of single steps, because `lax.conv`'s gradients are far slower inside a compiled loop."""
    devices, epochs = job.table.devices, job.epochs()
    graph = nnx.graphdef(on_stock_conv(job.network))
    state = parallel.replicate(steps.first_state(job.method, job.network), devices)
    examples = parallel.replicate((job.features(), job.truth), devices)

    def gather_and_step(state: steps.TrainState, examples: steps.Examples, rows: jax.Array) -> tuple:
        return steps.step(
            graph, job.method, state, jax.tree.map(lambda x: x[rows], examples), jax.numpy.full(1, RATE)
        )

    step = parallel.over_devices(gather_and_step, devices)

    def call() -> float:
        nonlocal state
        unread = []
        for rows in next(epochs):
            state, scores = step(state, examples, rows[None])
            unread.append(scores)
        return float(sum(scores[0, 0] for scores in jax.device_get(unread)))

    return call


def torch_stepper(module: Any, forward: Callable, precision: str) -> tuple[Callable, Any]:
    """A step from features and labels to the loss, and its optimiser."""
    import torch

    device = torch_device()
    optimizer = torch.optim.Adam(module.parameters(), RATE, fused=True, capturable=device == "cuda")

    def step(features: dict, labels: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            each = [torch.nn.functional.cross_entropy(logits, labels) for logits in forward(features)]
        loss = torch.stack(each).sum()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, optimizer


def as_cuda_graph(step: Callable, module: Any, optimizer: Any, batch: int) -> Callable:
    """Capture a whole step, from its rows to its loss, so that each later step is a single launch."""
    import torch

    rows, before = torch.arange(batch, device="cuda"), copy.deepcopy(module.state_dict())
    with torch.cuda.stream(torch.cuda.Stream()):  # Capturing needs a warm-up on a side stream.
        for _ in range(3):
            step(rows)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(rows)
    module.load_state_dict(before)  # Undo the warm-up, in the tensors that were captured.
    for moments in optimizer.state.values():
        for tensor in moments.values():
            tensor.zero_()

    def replay(picked: torch.Tensor) -> torch.Tensor:
        rows.copy_(picked)
        graph.replay()
        return loss.clone()

    return replay


def with_torch(job: Job, precision: str, eager_only: bool) -> dict[str, Call]:
    import torch

    from benchmarks.twins import twin

    device = torch_device()
    features = {name: torch.from_numpy(values).to(device) for name, values in job.features().items()}
    labels = torch.from_numpy(job.labels).to(device)

    def trainer(wrap: Callable, graphed: bool) -> Call:
        module, epochs = twin(job.network).to(device), job.epochs()
        step, optimizer = torch_stepper(module, wrap(module), precision)

        def gather_and_step(rows: torch.Tensor) -> torch.Tensor:
            return step({name: values[rows] for name, values in features.items()}, labels[rows])

        take = as_cuda_graph(gather_and_step, module, optimizer, job.batch) if graphed else gather_and_step
        return lambda: float(torch.stack([*map(take, torch.from_numpy(next(epochs)).to(device))]).sum())

    forms: dict[str, Callable] = {"eager": lambda module: module}
    if not eager_only:
        forms["compiled"] = partial(torch.compile, dynamic=False)
    calls = {name: trainer(wrap, graphed=False) for name, wrap in forms.items()}
    if device == "cuda":
        calls |= {f"{name}, CUDA graph": trainer(wrap, graphed=True) for name, wrap in forms.items()}
    return calls


def training_workload(
    name: str,
    method: Method,
    eager_only: bool,
    *,
    precision: str = "float32",
    stock: bool = False,
    large: bool = False,
) -> Workload:
    """`stock` adds the same network on `nnx.Conv`, and the count of its operations."""
    per_epoch = GPU_STEPS if jax.default_backend() != "cpu" else FEW_STEPS if large else CPU_STEPS
    exact = precision == "float32"
    job = Job.of(method, per_epoch)
    # In bfloat16 the two round at different places.
    rival = partial(with_torch, job, precision, eager_only)
    peers = [Peer("PyTorch eager" if eager_only else "PyTorch", rival, 2, 1e-3 if exact else 2e-2)]
    if stock:
        peers.append(Peer("stock nnx.Conv", partial(with_stock_conv, job), 1, 1e-3, is_rival=False))
    title = f"{name}{'' if exact else ', ' + precision}, batch {job.batch}, per step"
    flops = 3 * forward_flops(job.network, job.features()) if stock else 0  # each product has two gradients
    return Workload(title, with_flax(job, precision), peers, per_epoch, flops)
