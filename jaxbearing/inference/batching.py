"""Running compiled programs over any number of windows, in batches of one shape."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing import backend, worker
from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.methods.base import Context, Method, is_built_in
from jaxbearing.transforms.cpu.threads import all_cores_held, on_all_cores

BLOCK = 32  # Windows that share an augmentation seed. Batches are whole blocks.

Result = TypeVar("Result")


def batches(count: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def batch_size(windows: Windows) -> int:
    """How many of these windows the backend takes at a time."""
    return _rows_at_once(len(windows.recordings[0].channels) * windows.size)


def prediction_batch(windows: int, samples: int) -> int:
    """How many windows a model takes at a time, out of so many with so many samples each."""
    if windows == 1:
        return 1
    sizes = [min(size, _rows_at_once(samples)) for size in backend.batching().predict_windows]
    return next((size for size in sizes if size * backend.THREADS >= windows), sizes[-1])


def _rows_at_once(samples: int) -> int:
    limits = backend.batching()
    return max(1, min(limits.windows, limits.samples // samples) // BLOCK) * BLOCK


def padded(rows: np.ndarray, size: int) -> np.ndarray:
    """Repeat the last row up to `size` rows, so that no other count needs a program of its own."""
    return rows if len(rows) == size else rows[np.minimum(np.arange(size), len(rows) - 1)]


def on_first_device(tree: Any) -> Any:
    """Put arrays on the first device, or in a worker on the worker's own.

    JAX compiles a program again for arrays that are not tied to a device.
    """
    return jax.device_put(tree, worker.own_device())


def context_of(method: Method, windows: Windows) -> Context:
    owners, places = np.unique(windows.owners, return_inverse=True)
    rows = []
    for recording in (windows.recordings[owner] for owner in owners):
        if method.needs_physics and (recording.rpm is None or recording.geometry is None):
            raise DataError(f"{recording.name}: {method.name} needs the rpm and the bearing's geometry")
        orders = recording.geometry.orders if recording.geometry else (np.nan,) * 4
        rows.append((recording.sample_rate, recording.rpm or np.nan, *orders))
    table: Any = np.array(rows, np.float32)[places]
    return Context(table[:, 0], table[:, 1], table[:, 2:])


def scaled_samples(windows: Windows, channel_rms: list[float]) -> np.ndarray:
    """The windows in the unit that a method sees, for work on the host."""
    return (windows.samples() / np.array(channel_rms)[:, None]).astype(np.float32)


def host_batch(method: Method, windows: Windows, size: int) -> tuple[Any, Context]:
    """One batch of raw windows and their context, padded to `size` rows."""
    with np.errstate(over="ignore"):  # An infinite sample is reported with the features that it spoils.
        batch = windows.samples().astype(np.float32), context_of(method, windows)
    return jax.tree.map(lambda rows: padded(rows, size), batch)


def download(tree: Any, count: int) -> Any:
    """The first `count` rows of each array, on the host."""
    # Reading an unfinished array would hold up the other threads.
    return jax.tree.map(lambda leaf: np.asarray(leaf.block_until_ready())[:count], tree)


def concatenate(parts: Iterable[Result]) -> Result:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


def runs_in_threads(method: Method) -> bool:
    """A user's own method never does, since its code may not be safe in several threads."""
    return backend.batching().threads and is_built_in(method) and not backend.is_tracing()


def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit` for `function(method, *arrays)`, with the options that `map_batches` needs."""
    plain = jax.jit(function, static_argnums=0)
    on_every_core, on_one_core = (
        jax.jit(function, static_argnums=0, compiler_options=backend.method_options(shares_cores=shares))
        for shares in (False, True)
    )

    @wraps(function)
    def call(method: Method, *arrays: Any) -> Result:
        if backend.is_tracing():  # The caller's program may be for any platform.
            return plain(method, *arrays)
        with backend.own_forms():
            if not backend.on_cpu():
                return plain(method, *arrays)
            if runs_in_threads(method):
                return on_one_core(method, *arrays)
            if not worker.current.get():
                return on_every_core(method, *arrays)
            with all_cores_held():  # Workers take turns, so that each runs the program that it would alone.
                return jax.block_until_ready(on_every_core(method, *arrays))

    return call


def map_batches(method: Method, function: Callable[[Any], Result], items: Iterable) -> list[Result]:
    items = worker.until_stopped(items)
    return on_all_cores(function, items) if runs_in_threads(method) else list(map(function, items))


def map_windows(
    method: Method, function: Callable[[Array, Context], Result], windows: Windows, size: int | None = None
) -> Result:
    """Apply `function` to batches of raw windows, which it gets as NumPy arrays, and download its rows."""
    size = size or batch_size(windows)

    def one_batch(rows: slice) -> Result:
        return download(function(*host_batch(method, windows[rows], size)), rows.stop - rows.start)

    return concatenate(map_batches(method, one_batch, batches(len(windows), size)))


def map_rows(
    method: Method, function: Callable[[Array, Context], Result], x: Any, context: Context
) -> Result:
    """Apply `function` to raw windows `[row, channel, time]`, and leave its rows on the device."""
    if backend.is_tracing():
        return function(x, context)
    size = prediction_batch(len(x), x.shape[1] * x.shape[2])

    def one_batch(rows: slice) -> Result:
        batch = jax.tree.map(lambda values: padded(values[rows], size), (x, context))
        result = function(*batch)
        return download(result, size) if backend.on_cpu() else result

    parts = map_batches(method, one_batch, batches(len(x), size))
    xp: Any = np if backend.on_cpu() else jnp  # On a CPU this spares a program for each count of rows.
    return jax.tree.map(lambda *leaves: jnp.asarray(xp.concatenate(leaves)[: len(x)]), *parts)
