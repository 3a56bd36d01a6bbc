"""Every choice that depends on whether the work runs on a CPU or on an accelerator."""

import os
from dataclasses import dataclass

import jax
from jax.extend.core import get_opaque_trace_state

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, 16)  # Python cannot hand out blocks fast enough for more.
# Compiler options for a program that shares a CPU with others of its kind, one on each core.
ONE_THREAD = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
HOST_TABLE_BYTES = 2**30

with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


@dataclass(frozen=True)
class Batching:
    """How training and inference hand their work to a device.

    Attributes:
        windows: The most windows in one batch of features or of scoring.
        samples: The most samples in such a batch, which limits it where windows are long.
        predict_windows: The windows in one batch of `predict`, where short recordings are common.
        dispatches_per_log: How many dispatches of training steps the host sends before it reads the loss.
        fixed_trip_count: Whether the compiled loop over steps always runs to its full length, discarding
            the surplus. On a GPU, a loop of variable length makes the host wait at every step.
        threads: Whether batches run side by side, one on each core.
    """

    windows: int
    samples: int
    predict_windows: int
    dispatches_per_log: int
    fixed_trip_count: bool
    threads: bool


CPU_BATCHING = Batching(32, 2**23, 8, dispatches_per_log=1, fixed_trip_count=False, threads=True)
GPU_BATCHING = Batching(2048, 2**23, 256, dispatches_per_log=16, fixed_trip_count=True, threads=False)


def batching() -> Batching:
    return CPU_BATCHING if jax.default_backend() == "cpu" else GPU_BATCHING


def table_bytes(device: jax.Device) -> int:
    """How large a table of features may be on this device. The rest of its memory is for the work."""
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return HOST_TABLE_BYTES if device.platform == "cpu" or not limit else limit // 3


def is_tracing() -> bool:
    """Whether the caller runs under `jit`, `vmap`, `grad` or another transformation."""
    return get_opaque_trace_state() != _UNTRACED


def runs_on_cpu_now() -> bool:
    """Whether a call would run on a CPU at once, as opposed to on an accelerator or being traced."""
    return not is_tracing() and jax.default_backend() == "cpu"
