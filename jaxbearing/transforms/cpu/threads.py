"""Use every core of a CPU, by giving each a block of rows to itself.

XLA shares out each operation instead, which on a chunk that fits in cache costs as much as it saves. Its FFT
also waits for the very threads that run programs, so two that are shared out at once can wait for ever.
"""

import inspect
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, lru_cache, partial
from itertools import chain, islice
from threading import RLock
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array
from threadpoolctl import ThreadpoolController

from jaxbearing.backend import ONE_THREAD, THREADS, is_tracing, runs_on_cpu_now

SHORTEST_BLOCK = 2e-3  # seconds of work that are worth handing to a thread
LONG_SIGNAL = 2**16  # From this many samples, one signal's operations are worth sharing out.
ALIGNMENT = 64  # JAX takes over such an array without a copy.

Item = TypeVar("Item")
Result = TypeVar("Result")

_all_cores = RLock()
_pool = ThreadPoolExecutor(THREADS, __name__)


def on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map, taking only a few items ahead. What `function` runs must be compiled with `ONE_THREAD`."""
    first_two = list(islice(items := iter(items), 2))
    if len(first_two) < 2:
        return [function(item) for item in chain(first_two, items)]
    results, pending = [], deque[Future]()
    with _all_cores, _thread_pools().limit(limits=1, user_api="blas"):
        try:
            for item in chain(first_two, items):
                pending.append(_pool.submit(function, item))
                if len(pending) > 2 * THREADS:
                    results.append(pending.popleft().result())
            return results + [future.result() for future in pending]
        finally:
            wait([future for future in pending if not future.cancel()])


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (JAX calls its LAPACK, whose own threads would fight ours)

    return ThreadpoolController()


def row_wise(
    nanoseconds: Callable[..., float], ranks: Sequence[int] = (), most_seconds: float = 6e-3
) -> Callable[..., "_RowWise"]:
    """`jax.jit` for `function(x, *arrays, **static)`, which treats each signal of `x[..., time]` by itself.

    Args:
        nanoseconds: From the length and the static arguments, roughly how long one core takes for a signal.
        ranks: Of each further array where it serves all signals. With more axes, it has a part for each.
        most_seconds: For one block. Less keeps a large result in cache until it is copied.
    """
    return partial(_RowWise, nanoseconds, ranks, most_seconds)


class _RowWise:
    def __init__(
        self, nanoseconds: Callable, ranks: Sequence[int], most_seconds: float, function: Callable[..., Array]
    ) -> None:
        self._nanoseconds, self._ranks, self._most_seconds = nanoseconds, ranks, most_seconds
        static = inspect.getfullargspec(function).kwonlyargs
        self._anywhere = jax.jit(function, static_argnames=static)
        self._on_one_core = jax.jit(function, static_argnames=static, compiler_options=ONE_THREAD)
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def __call__(self, x: Any, *arrays: Any, **static: Any) -> Array:
        length = x.shape[-1]
        if not is_tracing() and x.size == length < LONG_SIGNAL:
            return self._on_one_core(x, *arrays, **static)  # Planning would take as long as one window.
        if not runs_on_cpu_now():
            return self._anywhere(x, *arrays, **static)
        rows, each = x.size // length, 1e-9 * self._nanoseconds(length, **static)
        if length >= LONG_SIGNAL and rows < THREADS:
            with _all_cores:
                return self._anywhere(x, *arrays, **static).block_until_ready()
        blocks = min(rows, THREADS, int(rows * each / SHORTEST_BLOCK))
        # A committed array stays where it is, and the threads would not see a local `enable_x64`.
        if blocks < 2 or x.dtype != np.float32 or getattr(x, "committed", False):
            return self._on_one_core(x, *arrays, **static)
        longest = 2 ** max(3 if length < LONG_SIGNAL else 0, round(math.log2(self._most_seconds / each)))
        rounds = math.ceil(rows / (blocks * longest))
        # Few rounds must come out even. Many need not, and then one program serves any number of rows.
        block = longest if rounds > 4 else math.ceil(rows / (blocks * rounds))
        return self._by_blocks([np.asarray(array) for array in (x, *arrays)], static, block)

    def _by_blocks(self, arrays: list[np.ndarray], static: dict[str, Any], block: int) -> Array:
        leading = arrays[0].shape[:-1]
        rows, own = math.prod(leading), [a.ndim > r for a, r in zip(arrays, (1, *self._ranks), strict=True)]
        flat = [
            a.reshape(rows, *a.shape[len(leading) :]) if o else a for a, o in zip(arrays, own, strict=True)
        ]

        def inputs(start: int) -> list[np.ndarray]:
            return [a[start : start + block] if o else a for a, o in zip(flat, own, strict=True)]

        program, part = self._compiled(tuple((a.shape, a.dtype) for a in inputs(0)), **static)
        result = _aligned((rows, *part.shape[1:]), part.dtype)

        def fill(first: int) -> None:
            start = min(first, rows - block)  # The last block overlaps, so that one program serves all.
            # Reading an unfinished array would wait with the interpreter's lock held.
            values = np.asarray(program(*inputs(start)).block_until_ready())
            result[first : start + block] = values[first - start :]

        on_all_cores(fill, range(0, rows, block))
        return jax.device_put(result.reshape(*leading, *result.shape[1:]), may_alias=True)

    def _compile(self, layouts: tuple, **static: Any) -> tuple[Callable[..., Array], Any]:
        lowered = self._on_one_core.lower(*(jax.ShapeDtypeStruct(*layout) for layout in layouts), **static)
        return lowered.compile(), lowered.out_info


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)
