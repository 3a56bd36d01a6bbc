"""Which runs go side by side, and on which devices."""

import math
from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import jax
import joblib
import psutil

from jaxbearing import backend
from jaxbearing.errors import require
from jaxbearing.methods.base import ScikitMethod, is_built_in
from jaxbearing.runs.folder import is_from_0_3_0
from jaxbearing.runs.training import Training
from jaxbearing.training import parallel
from jaxbearing.training.table import bytes_of

CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")  # psutil reports the host's memory, and not this limit.


class Schedule(NamedTuple):
    """Each entry of `devices` takes one group after another. A group lists runs that train together."""

    devices: list[jax.Device]
    groups: list[list[int]]


def check_workers(workers: int | None) -> None:
    is_valid = workers is None or (isinstance(workers, int) and 1 <= workers <= backend.MOST_WORKERS)
    require(is_valid, "workers", workers, f"from 1 to {backend.MOST_WORKERS}")


def devices_for_each(devices: int | None, runs: int, folder: str | PathLike[str] | None) -> int | None:
    """Several runs get a GPU each, unless told otherwise. Those that release 0.3.0 began keep all GPUs."""
    is_free = devices is None and jax.process_count() == 1 and not is_from_0_3_0(folder)
    return 1 if is_free and runs > 1 else devices


def schedule(trainings: Sequence[Training], workers: int | None) -> Schedule | None:
    """How to do up to `workers` of these trainings at once, or None if they go one after another."""
    if any(len(parallel.choose_devices(each.devices)) > 1 for each in trainings):
        return None
    if workers is None and not all(is_built_in(each.method) for each in trainings):
        return None  # A user's own code may not be safe in several threads.
    if backend.on_cpu():
        count = min(workers or _cpu_workers(), len(trainings))
        planned = Schedule(jax.local_devices()[:1] * count, [[index] for index in range(len(trainings))])
    else:
        planned = _on_accelerators(trainings, workers or backend.MOST_WORKERS)
    is_concurrent = len(planned.devices) > 1 or len(planned.groups) < len(trainings)
    return planned if is_concurrent else None


def _cpu_workers() -> int:
    """One for each core, as far as the free memory allows."""
    free = psutil.virtual_memory().available
    limit = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else ""
    if limit.isdecimal():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return max(1, min(backend.THREADS, joblib.cpu_count(), free // backend.CPU_RUN_BYTES))


def _on_accelerators(trainings: Sequence[Training], workers: int) -> Schedule:
    """Every device gets work first. Where runs outnumber the devices, a method's seeds train together."""
    devices = jax.local_devices()[: min(workers, len(trainings))]
    most = min(backend.MOST_SEEDS_TOGETHER, workers // len(devices), math.ceil(len(trainings) / len(devices)))
    by_method = defaultdict(list)
    for index, training in enumerate(trainings):
        by_method[training.method].append(index)

    groups = []
    for indices in by_method.values():
        size = min(most, _tables_that_fit(trainings[indices[0]], devices[0]))
        even = math.ceil(len(indices) / math.ceil(len(indices) / size))
        groups += [indices[first : first + even] for first in range(0, len(indices), even)]
    return Schedule(devices[: len(groups)], sorted(groups))


def _tables_that_fit(training: Training, device: jax.Device) -> int:
    if isinstance(training.method, ScikitMethod):
        return 1
    return max(1, backend.table_bytes(device) // bytes_of(training.method, training.windows))
