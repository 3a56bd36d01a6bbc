"""Which windows make each batch, and getting their features to the devices in time."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from jaxbearing.inference.batching import batches, padded
from jaxbearing.inference.forward import Scaling, ScalingArrays, standardise
from jaxbearing.methods.base import Features
from jaxbearing.training import parallel
from jaxbearing.training.stepper import STEPS_PER_DISPATCH
from jaxbearing.training.steps import Examples
from jaxbearing.training.table import FeatureTable


class Dispatch(NamedTuple):
    """Some steps of an epoch. The examples always have one shape, so one program serves any data."""

    epoch: int
    steps: slice
    examples: Examples


def epoch_picks(windows: int, copies: int, batch: int, seed: int, epoch: int) -> np.ndarray:
    """`[window or copy, step, slot]`: one random copy of each window, with the last batch filled up.

    Batches are stratified: each slot samples from a different part of the training set. So every batch spans
    all the data, and a device needs only the parts of its own slots.
    """
    rng, count = np.random.default_rng((seed, epoch)), math.ceil(windows / batch)
    parts = (parallel.share(windows, slot, batch) for slot in range(batch))
    slots = [part.start + np.resize(rng.permutation(len(part)), count) for part in parts]
    order = rng.permuted(np.stack(slots, axis=1), axis=0)
    return np.stack([order, rng.integers(copies, size=order.shape)])


@jax.jit
def _by_step(scaling: ScalingArrays, features: Features, truth: np.ndarray) -> Examples:
    examples = standardise(scaling, features), truth
    return jax.tree.map(lambda rows: rows.reshape(1, STEPS_PER_DISPATCH, -1, *rows.shape[1:]), examples)


def feed(
    table: FeatureTable,
    truth: np.ndarray,
    scaling: Scaling,
    batch: int,
    seed: int,
    epochs: int,
    done: int = 0,
) -> Iterator[Dispatch]:
    """The examples of all but the first `done` steps. Each device gathers them from its own shard."""
    per_epoch, devices = math.ceil(len(table) / batch), table.devices
    scalings = [jax.device_put(scaling.arrays(), shard.device) for shard in table.shards]

    def gather(epoch: int, steps: slice, picks: np.ndarray) -> Dispatch:
        parts = []
        for shard, own_scaling in zip(table.shards, scalings, strict=True):
            slots = parallel.share(batch, devices.index(shard.device), len(devices))
            windows, copies = (padded(each[steps, slots], STEPS_PER_DISPATCH).ravel() for each in picks)
            parts.append(_by_step(own_scaling, table.read(shard, windows, copies), truth[windows]))
        return Dispatch(epoch, steps, parallel.stack(parts, devices))

    with ThreadPoolExecutor(1) as reader:  # It stays one dispatch ahead, which hides a disk's delay.
        pending = []
        for epoch in range(done // per_epoch, epochs):
            picks = epoch_picks(len(table), table.copies, batch, seed, epoch)
            for steps in batches(per_epoch, STEPS_PER_DISPATCH):
                if epoch * per_epoch + steps.start >= done:
                    pending.append(reader.submit(gather, epoch, steps, picks))
                if len(pending) > 1:
                    yield pending.pop(0).result()
        yield from (last.result() for last in pending)
