"""How a call reaches a transform's compiled program: with which platform's forms, and on which cores."""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxbearing import backend
from jaxbearing.transforms.chunking import for_each_signal
from jaxbearing.transforms.cpu import threads

COPIED_BYTES = 2**16  # Up to this size, a copy of a signal costs next to nothing.
_SINGLE_PRECISION = (np.float32, np.complex64)


def row_wise(
    nanoseconds: Callable[..., float], ranks: Sequence[int] = (), most_seconds: float = 6e-3
) -> Callable[..., "_RowWise"]:
    """`jax.jit` for `function(x, *arrays, **static)`, which treats each signal of `x[..., time]` by itself.

    Inside the function, `backend.on_cpu` says for which platform it is being traced.

    Args:
        nanoseconds: From the length and the static arguments, roughly how long one core takes for a signal.
        ranks: Of each further array where it serves all signals. With more axes, it has a part for each.
            By default every further array serves all signals, and the function gets it repeated for each,
            as `map_chunks` takes its `shared` arrays.
        most_seconds: For one core's block of signals. Less keeps a large result in cache until it is copied.
    """
    return partial(_RowWise, nanoseconds, ranks, most_seconds)


def detached(program: Callable[..., Array], x: Any, *arrays: Any, **static: Any) -> Array:
    """Call a program so that the caller may refill a NumPy array `x` at once. JAX reads it only later."""
    if not isinstance(x, np.ndarray):
        return program(x, *arrays, **static)
    if x.nbytes <= COPIED_BYTES or not backend.runs_on_cpu_now():
        return program(x.copy(), *arrays, **static)
    return program(x, *arrays, **static).block_until_ready()


class _RowWise:
    def __init__(
        self, nanoseconds: Callable, ranks: Sequence[int], most_seconds: float, function: Callable[..., Array]
    ) -> None:
        def repeated(x: Array, *arrays: Array) -> tuple[Array, ...]:
            return x, *(array if ranks else for_each_signal(array, x) for array in arrays)

        def anywhere(*arrays: Any, **static: Any) -> Array:
            bound = partial(function, **static)
            # The gradient of repeating is a sum over devices. XLA would not remove a branch that held one.
            return backend.by_platform(*repeated(*arrays), cpu=bound, accelerator=bound)

        def on_cpu(*arrays: Any, **static: Any) -> Array:
            with backend.forms("cpu"):  # This spares tracing the accelerator's forms.
                return function(*repeated(*arrays), **static)

        anywhere.__name__ = on_cpu.__name__ = function.__name__
        jit = partial(jax.jit, static_argnames=inspect.getfullargspec(function).kwonlyargs)
        self._nanoseconds, self._ranks, self._most_seconds = nanoseconds, ranks, most_seconds
        self._anywhere = jit(anywhere)
        self._on_all_cores = jit(on_cpu)
        self._on_one_core = jit(on_cpu, compiler_options=backend.ONE_THREAD)
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def __call__(self, x: Any, *arrays: Any, **static: Any) -> Array:
        if not backend.runs_on_cpu_now():
            return detached(self._anywhere, x, *arrays, **static)
        length = x.shape[-1]
        if x.size == length < backend.CPU_LONG_SIGNAL:  # Planning would take as long as one window.
            return detached(self._on_one_core, x, *arrays, **static)
        rows = x.size // length
        if length >= backend.CPU_LONG_SIGNAL and rows < threads.THREADS and not _is_split(x):
            return threads.alone(self._on_all_cores, x, *arrays, **static)
        seconds = 1e-9 * self._nanoseconds(length, **static)
        block = threads.block_rows(rows, length, seconds, self._most_seconds)
        # A committed array stays where it is, and the threads would not see a local `enable_x64`.
        if block is None or x.dtype not in _SINGLE_PRECISION or getattr(x, "committed", False):
            return detached(self._on_one_core, x, *arrays, **static)
        on_host = [np.asarray(array) for array in (x, *arrays)]
        ranks = self._ranks or [array.ndim for array in arrays]
        return threads.by_blocks(partial(self._compiled, **static), on_host, ranks, block)

    def _compile(self, layouts: tuple, **static: Any) -> tuple[Callable[..., Array], Any]:
        lowered = self._on_one_core.lower(*(jax.ShapeDtypeStruct(*layout) for layout in layouts), **static)
        return lowered.compile(), lowered.out_info


def _is_split(x: Any) -> bool:
    """Several devices already run side by side, and so none of them may share its work out."""
    return isinstance(x, Array) and len(x.devices()) > 1
