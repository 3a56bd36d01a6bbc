"""Training several seeds in one program under `vmap`, since one small network leaves a GPU idle.

Each seed keeps its own thread and its own training loop, with its own checkpoints and early stopping. The
loops meet at every dispatch of steps, and the last to arrive dispatches for all.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Lock, get_ident
from typing import NamedTuple

import jax
import numpy as np

from jaxbearing.training.stepper import Stepper, Work


class _Arrival(NamedTuple):
    stepper: Stepper
    work: Work
    result: Future


class SeedGroup:
    """The meeting point of `size` threads, each of which must enter `membership` once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._gone: set[int] = set()  # threads
        self._arrivals: list[_Arrival] = []
        self._widths: dict[Hashable, int] = {}
        self._lock = Lock()

    @contextmanager
    def membership(self) -> Iterator[None]:
        """Within this block, the thread's training takes its steps together with the other members'."""
        token = _group.set(self)
        try:
            yield
        finally:
            _group.reset(token)
            self.leave()

    def leave(self) -> None:
        """Let the others go on without this thread."""
        with self._lock:
            self._gone.add(get_ident())
            self._dispatch_if_complete()

    def advance(self, stepper: Stepper, work: Work) -> tuple:
        arrival = _Arrival(stepper, work, Future())
        with self._lock:
            self._arrivals.append(arrival)
            self._dispatch_if_complete()
        return arrival.result.result()

    def _dispatch_if_complete(self) -> None:
        if len(self._arrivals) + len(self._gone) < self._size:
            return
        by_program = defaultdict(list)  # Seeds differ in their program if they differ in class weights, say.
        for arrival in self._arrivals:
            shapes = tuple(map(np.shape, jax.tree.leaves(arrival.work)))
            by_program[arrival.stepper, shapes].append(arrival)
        self._arrivals = []
        for program, arrivals in by_program.items():
            self._dispatch(arrivals, self._widths.setdefault(program, len(arrivals)))

    def _dispatch(self, arrivals: list[_Arrival], width: int) -> None:
        """A seed that has finished is replaced by one that takes no steps, so that nothing compiles anew."""
        works = [arrival.work for arrival in arrivals]
        works += [works[0]._replace(steps=0)] * (width - len(works))
        try:
            results = arrivals[0].stepper.advance_together(works)
        except Exception as error:
            for arrival in arrivals:
                arrival.result.set_exception(error)
            return
        for arrival, result in zip(arrivals, results, strict=False):
            arrival.result.set_result(result)


_group: ContextVar[SeedGroup | None] = ContextVar("seed group", default=None)


def advancing(stepper: Stepper) -> Callable[[Work], tuple]:
    """The function that takes this thread's training steps: with its group if it has one, or else alone."""
    group = _group.get()
    return partial(group.advance, stepper) if group else stepper.advance


def has_group() -> bool:
    return _group.get() is not None


def leave() -> None:
    """Tell this thread's group, if it has one, that its training is over."""
    if group := _group.get():
        group.leave()
