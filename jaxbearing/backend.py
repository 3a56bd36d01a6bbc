"""Every choice that depends on whether the work runs on a CPU or on an accelerator."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import jax
from jax.extend.core import get_opaque_trace_state

from jaxbearing.errors import ArgumentError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, 16)  # Python cannot hand out blocks fast enough for more.
# Compiler options for a program that shares a CPU with others of its kind, one on each core.
ONE_THREAD = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
# For a method's programs. LLVM's higher levels take up to twice as long, and make them no faster. The order
# of operations that needs the least memory is also the quickest, since more of it stays in the cache.
METHOD_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_scheduler_type": ONE_THREAD["xla_cpu_scheduler_type"],
}
# For a program that runs once, and would take far longer to optimise than to run.
RUNS_ONCE: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    RUNS_ONCE["xla_cpu_use_fusion_emitters"] = False  # The older code generator takes half the time.
HOST_TABLE_BYTES = 2**30

# Runs side by side.
CPU_RUN_BYTES = 2 * HOST_TABLE_BYTES  # The features of one run, and as much again to train on them.
MOST_SEEDS_TOGETHER = 10  # On one accelerator, under `vmap`. MFFD's paper has ten seeds.
MOST_WORKERS = 256

# A CPU works on pieces that stay in its cache.
CPU_CHUNK_BYTES = 2**21
CPU_STFT_SEGMENT = 2**14  # samples in the frames of one segment of a long signal
CPU_CWT_SEGMENT = 2048  # the fewest samples in one
CPU_LONG_SIGNAL = 2**16  # From this many samples, one signal's operations are worth sharing among cores.

# An accelerator pays for every launch, so it works on all that its memory budget holds.
MEMORY_BUDGET = 2**31
MEMORY_BUDGET_VARIABLE = "JAXBEARING_MEMORY_BUDGET"
ACCELERATOR_SHORT_SUM = 4096  # XLA sums up to this many rows in one launch.
ACCELERATOR_FILTER_BANKS = 4  # Each bank of wavelets takes up to ten launches.

# From this SSA window, Lanczos iteration does less arithmetic than a dense eigensolver.
LANCZOS_WINDOW = 640
# On an accelerator, the iteration's thousands of launches must be repaid too. They take about as long as
# a gaming card needs to factorise one matrix of side 2048 in float64. This is in signals times window cubed.
ACCELERATOR_LANCZOS_WORK = 2048**3

Platform = Literal["cpu", "accelerator"]

# Both are part of the key of every `jit` cache, so a change never finds a stale program.
_forms = jax.make_user_context(None)
_memory_budget = jax.make_user_context(None)

with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


@dataclass(frozen=True)
class Batching:
    """How training and inference hand their work to a device.

    Attributes:
        windows: The most windows in one batch of features or of scoring.
        samples: The most samples in such a batch, which limits it where windows are long.
        predict_windows: The sizes of batch for a model's own calls, which often get only a few windows.
            The smallest is taken with which no core needs a second batch.
        dispatches_per_log: How many dispatches of training steps the host sends before it reads the loss.
        fixed_trip_count: Whether the compiled loop over steps always runs to its full length, discarding
            the surplus. On a GPU, a loop of variable length makes the host wait at every step.
        threads: Whether batches run side by side, one on each core.
    """

    windows: int
    samples: int
    predict_windows: tuple[int, ...]
    dispatches_per_log: int
    fixed_trip_count: bool
    threads: bool


CPU_BATCHING = Batching(32, 2**23, (4, 8, 16), dispatches_per_log=1, fixed_trip_count=False, threads=True)
GPU_BATCHING = Batching(2048, 2**23, (256,), dispatches_per_log=16, fixed_trip_count=True, threads=False)


def batching() -> Batching:
    return CPU_BATCHING if on_cpu() else GPU_BATCHING


def method_options(*, shares_cores: bool) -> dict[str, Any]:
    """Compiler options for a method's programs on a CPU, where other programs may be using other cores."""
    return METHOD_OPTIONS | (ONE_THREAD if shares_cores else {})


def step_options(*, shares_cores: bool) -> dict[str, Any]:
    """Compiler options for the training steps on a CPU, whose result must not depend on `shares_cores`."""
    # After jax 0.10, a program for one thread rounds differently, so workers run the usual program.
    return method_options(shares_cores=shares_cores and jax.__version_info__ < (0, 11))


def table_bytes(device: jax.Device) -> int:
    """How large a table of features may be on this device. The rest of its memory is for the work."""
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return HOST_TABLE_BYTES if device.platform == "cpu" or not limit else limit // 3


def is_tracing() -> bool:
    """Whether the caller runs under `jit`, `vmap`, `grad` or another transformation."""
    return get_opaque_trace_state() != _UNTRACED


def runs_on_cpu_now() -> bool:
    """Whether a call would run on a CPU at once, as opposed to on an accelerator or being traced."""
    return not is_tracing() and on_cpu()


def on_cpu() -> bool:
    """Whether to use the CPU's forms. Outside `by_platform` and `forms`, the default device decides."""
    return (_forms.value or jax.default_backend()) == "cpu"


def forms(platform: Platform) -> AbstractContextManager:
    """Use one platform's forms and sizes on any device, within a `with` block of this thread.

    The tests run the accelerator's forms on a CPU under `forms("accelerator")`.
    """
    return _forms(platform)


def own_forms() -> AbstractContextManager:
    """Around tracing a program that will run in this process, which spares tracing the other platform's."""
    return forms("cpu" if on_cpu() else "accelerator")


def by_platform(*arrays: Any, cpu: Callable, accelerator: Callable) -> Any:
    """Apply the function for the platform that the program is compiled for, or that `forms` has chosen.

    Tracing cannot know the platform, so both functions are traced. Inside each, `on_cpu` says which it is.
    """
    if _forms.value or not is_tracing():
        return (cpu if on_cpu() else accelerator)(*arrays)
    return jax.lax.platform_dependent(
        *arrays, cpu=pinned(cpu, "cpu"), default=pinned(accelerator, "accelerator")
    )


def pinned(function: Callable, platform: Platform | None = None) -> Callable:
    """Keep the present forms and memory budget for a function that JAX may trace later, or again."""
    chosen, budget = platform or _forms.value, _memory_budget.value

    def call(*arguments: Any, **options: Any) -> Any:
        with _forms(chosen), _memory_budget(budget):
            return function(*arguments, **options)

    return call


def for_another_thread(function: Callable) -> Callable:
    """Give a function this thread's forms, memory budget and precision of products, wherever it runs."""
    precision = jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]

    def call(*arguments: Any) -> Any:
        with jax.default_matmul_precision(precision):
            return function(*arguments)

    return pinned(call)


def memory_budget(size: float) -> AbstractContextManager:
    """Hold each transform to `size` bytes of an accelerator's temporary memory, within a `with` block.

    The default is 2 GiB, or the number of bytes in the environment variable `JAXBEARING_MEMORY_BUDGET`.
    """
    return _memory_budget(_as_bytes("the memory budget", size))


def chunk_bytes() -> int:
    """How much temporary memory a transform may use at once."""
    if on_cpu():
        return CPU_CHUNK_BYTES
    if _memory_budget.value:
        return _memory_budget.value
    text = os.environ.get(MEMORY_BUDGET_VARIABLE) or str(MEMORY_BUDGET)
    return _as_bytes(MEMORY_BUDGET_VARIABLE, int(text) if text.isdecimal() else text)


def _as_bytes(name: str, size: Any) -> int:
    if not isinstance(size, Real) or not 2**10 <= float(size) <= 2**50:
        raise ArgumentError(f"{name} must be a number of bytes from {2**10} to {2**50}, got {size!r}")
    return int(float(size))


def lanczos_is_faster(window: int, signals: int) -> bool:
    """Whether SSA should find a few leading eigenvectors by iteration, rather than by factorising."""
    repays_launches = on_cpu() or signals * window**3 >= ACCELERATOR_LANCZOS_WORK
    return window >= LANCZOS_WINDOW and repays_launches
