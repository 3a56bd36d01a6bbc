"""Each transform on many windows and on one long signal, against itself at a tenth of the size."""

from collections.abc import Callable, Iterator
from functools import partial

import jaxbearing as jb
from benchmarks.cases._transforms import TRANSFORMS, noise
from benchmarks.harness import Peer, Workload

WINDOWS, WINDOW, LONG = 100_000, 256, 1_000_000
GOAL = 0.7  # for the time per sample; N log N alone gives 0.83
FLAT_MEMORY, LONG_MEMORY = 50e6, 1e9


def tenfold(name: str, transform: Callable, signals: int, samples: int, memory_goal: float) -> Workload:
    """An item is one signal of the smaller job's length."""
    x = noise(signals, samples)
    tenth, items = (x[: signals // 10], signals) if signals > 1 else (x[:, : samples // 10], 10)
    peer = Peer(
        "a tenth of the size",
        partial(partial, transform, tenth),
        GOAL,
        error=None,
        items=items // 10,
        is_rival=False,
    )
    title = f"{name}, {signals} x {samples}" + (", per tenth" if signals == 1 else "")
    return Workload(title, partial(transform, x), [peer], items, memory_goal=memory_goal)


def workloads(quick: bool) -> Iterator[Workload]:
    for name in ["statistics"] if quick else TRANSFORMS:
        yield tenfold(name, TRANSFORMS[name], WINDOWS, WINDOW, FLAT_MEMORY)
    if not quick:
        for name, transform in TRANSFORMS.items():
            yield tenfold(name, transform, 1, LONG, LONG_MEMORY)
        yield tenfold("ssa at window 256", partial(jb.ssa, window=256, rank=8), 1, LONG, LONG_MEMORY)
        half = lambda x: jb.ssa(x, window=x.shape[-1] // 2, rank=2)  # noqa: E731
        yield tenfold("ssa at half the signal, rank 2", half, 1, LONG // 10, LONG_MEMORY)
