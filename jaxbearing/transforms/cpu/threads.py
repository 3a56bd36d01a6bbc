"""Use every core of a CPU, by giving each a block of rows to itself.

XLA shares out each operation instead, which on a chunk that fits in cache costs as much as it saves. Its FFT
also waits for the very threads that run programs, so two that are shared out at once can wait for ever.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from threading import Event, Lock, RLock
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array
from threadpoolctl import ThreadpoolController

from jaxbearing.backend import CPU_LONG_SIGNAL, THREADS

SHORTEST_BLOCK = 5e-4  # seconds of work that are worth handing to a thread
ALIGNMENT = 64  # JAX takes over such an array without a copy.

Item = TypeVar("Item")
Result = TypeVar("Result")

_all_cores = RLock()
_pool = ThreadPoolExecutor(THREADS, __name__)


def on_all_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map, taking only a few items ahead. What `function` runs must be compiled with `ONE_THREAD`.

    If several items fail, the error is that of the first among them.
    """
    ahead = list(islice(items := iter(items), THREADS))
    if len(ahead) < 2:
        return [function(item) for item in chain(ahead, items)]
    numbered, taking, stop = enumerate(chain(ahead, items)), Lock(), Event()
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def take() -> tuple[int, Item] | None:
        with taking:
            return None if errors or stop.is_set() else next(numbered, None)

    def work() -> None:
        for index, item in iter(take, None):
            try:
                results[index] = function(item)
            except Exception as error:
                errors[index] = error

    with _all_cores, _thread_pools().limit(limits=1, user_api="blas"):
        helpers = [_pool.submit(work) for _ in ahead[1:]]
        try:
            work()  # The calling thread works too, since waking a thread takes as long as a short item.
        finally:
            stop.set()
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(results))]


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (JAX calls its LAPACK, whose own threads would fight ours)

    return ThreadpoolController()


def block_rows(rows: int, length: int, seconds: float, most_seconds: float) -> int | None:
    """How many signals of `seconds` each make one block, or None if one thread should do them all."""
    blocks = min(rows, THREADS, int(rows * seconds / SHORTEST_BLOCK))
    if blocks < 2:
        return None
    longest = 2 ** max(3 if length < CPU_LONG_SIGNAL else 0, round(math.log2(most_seconds / seconds)))
    rounds = math.ceil(rows / (blocks * longest))
    # Few rounds must come out even. Many need not, and then one program serves any number of rows.
    return longest if rounds > 4 else math.ceil(rows / (blocks * rounds))


def by_blocks(compile_for: Callable, arrays: list[np.ndarray], ranks: Sequence[int], block: int) -> Array:
    """Run a program on blocks of signals, side by side, and join the results.

    Args:
        compile_for: From the shape and type of each array's block, the program and the shape of its result.
        arrays: The signals `[..., time]`, then further arrays.
        ranks: Of each further array where it serves all signals. With more axes, it has a part for each.
        block: How many signals make a block.
    """
    leading = arrays[0].shape[:-1]
    rows, own = math.prod(leading), [a.ndim > r for a, r in zip(arrays, (1, *ranks), strict=True)]
    flat = [a.reshape(rows, *a.shape[len(leading) :]) if o else a for a, o in zip(arrays, own, strict=True)]

    def inputs(start: int) -> list[np.ndarray]:
        return [a[start : start + block] if o else a for a, o in zip(flat, own, strict=True)]

    program, part = compile_for(tuple((a.shape, a.dtype) for a in inputs(0)))
    result = _aligned((rows, *part.shape[1:]), part.dtype)

    def fill(first: int) -> None:
        start = min(first, rows - block)  # The last block overlaps, so that one program serves all.
        # Reading an unfinished array would wait with the interpreter's lock held.
        values = np.asarray(program(*inputs(start)).block_until_ready())
        result[first : start + block] = values[first - start :]

    on_all_cores(fill, range(0, rows, block))
    return jax.device_put(result.reshape(*leading, *result.shape[1:]), may_alias=True)


def alone(program: Callable[..., Array], *arrays: Any, **static: Any) -> Array:
    """Finish a program that XLA shares out among the cores, while no other such work runs."""
    with _all_cores:
        return program(*arrays, **static).block_until_ready()


def all_cores_held() -> AbstractContextManager:
    """Around finishing any other program that XLA shares out among the cores."""
    return _all_cores


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)
