"""Running compiled programs over any number of windows, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from jaxbearing.backend import ONE_THREAD, runs_on_cpu_now
from jaxbearing.method import Method, is_built_in
from jaxbearing.transforms.cpu.threads import on_all_cores

BATCH = 32


def batches(count: int, size: int = BATCH) -> Iterator[slice]:
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def call_padded(function: Callable, batch: Any, size: int | None = None) -> Any:
    """Call on `size` rows (by default 1 or `BATCH`), so that no length compiles anew, and drop the filler."""
    count = len(jax.tree.leaves(batch)[0])
    size = size or (1 if count == 1 else BATCH)
    if count != size:
        batch = jax.tree.map(lambda leaf: leaf[np.minimum(np.arange(size), count - 1)], batch)
    # Reading an unfinished array would hold up the other threads.
    return jax.tree.map(lambda leaf: np.asarray(leaf.block_until_ready())[:count], function(batch))


def compiler_options(method: Method) -> dict[str, Any]:
    """For the programs that `map_batches` runs."""
    return ONE_THREAD if is_built_in(method) else {}


def map_batches(method: Method, function: Callable, items: Iterable) -> list:
    """Side by side on a CPU, but for a user's own method, whose code may not be safe in several threads."""
    if is_built_in(method) and runs_on_cpu_now():
        return on_all_cores(function, items)
    return list(map(function, items))
