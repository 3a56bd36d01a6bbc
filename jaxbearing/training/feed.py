"""Which windows make each batch, and getting their features to the devices in time."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np

from jaxbearing.training import parallel
from jaxbearing.training.batching import batches
from jaxbearing.training.features import Scaling
from jaxbearing.training.steps import STEPS_PER_DISPATCH, Examples
from jaxbearing.training.table import FeatureTable


class Dispatch(NamedTuple):
    """Some steps of an epoch. The examples always have one shape, so one program serves any data."""

    epoch: int
    steps: slice
    examples: Examples
    picks: np.ndarray


def epoch_picks(windows: int, draws: int, batch: int, seed: int, epoch: int) -> np.ndarray:
    """[window or draw, step, batch]: each window in one random draw, the last batch filled up.

    Each place in the batch shuffles its own run of the windows. So every batch spans all the data, and a
    process needs only the runs of its own places, however many processes there are.
    """
    rng, count = np.random.default_rng((seed, epoch)), math.ceil(windows / batch)
    runs = pairwise(place * windows // batch for place in range(batch + 1))
    places = [first + np.resize(rng.permutation(max(stop - first, 1)), count) for first, stop in runs]
    order = rng.permuted(np.stack(places, axis=1), axis=0)
    return np.stack([order, rng.integers(draws, size=order.shape)])


def feed(
    table: FeatureTable,
    truth: np.ndarray,
    scaling: Scaling,
    devices: tuple[jax.Device, ...],
    batch: int,
    seed: int,
    epochs: int,
    done: int = 0,
) -> Iterator[Dispatch]:
    """This process's part of all but the first `done` steps. A thread reads one dispatch ahead."""
    own, width = len(parallel.local(devices)), batch // len(devices)
    in_order = np.tile(np.arange(STEPS_PER_DISPATCH * width, dtype=np.int32).reshape(-1, width), own)
    per_epoch = math.ceil(len(table) / batch)

    def read(epoch: int, steps: slice, picks: np.ndarray) -> Dispatch:
        filled = picks[:, np.arange(STEPS_PER_DISPATCH) % picks.shape[1]]
        windows, draws = filled.reshape(2, -1, own, width).swapaxes(1, 2).reshape(2, -1)
        examples = scaling.standardise(table.read(table.rows[windows, draws])), truth[windows]
        return Dispatch(epoch, steps, parallel.share_out(examples, devices), in_order[: picks.shape[1]])

    with ThreadPoolExecutor(1) as reader:
        pending = []
        for epoch in range(done // per_epoch, epochs):
            picks = epoch_picks(len(table), table.rows.shape[1], batch, seed, epoch)[
                ..., parallel.own_share(batch)
            ]
            for steps in batches(per_epoch, STEPS_PER_DISPATCH):
                if epoch * per_epoch + steps.start >= done:
                    pending.append(reader.submit(read, epoch, steps, picks[:, steps]))
                if len(pending) > 1:
                    yield pending.pop(0).result()
        yield from (last.result() for last in pending)
