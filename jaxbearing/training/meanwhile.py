"""Compiling in the background, while the thread that will need the programs does other work."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from jaxbearing import backend
from jaxbearing.methods.base import Method, is_built_in


@contextmanager
def compiling(method: Method, *jobs: Callable[[], object]) -> Iterator[None]:
    """Run jobs that only fill caches, beside a `with` block. Their errors come again where the need arises.

    A user's own method is left alone, since its code may not be safe in several threads.
    """
    background = ThreadPoolExecutor(1, __name__)
    try:
        for job in jobs if is_built_in(method) and backend.CORES > 1 else ():
            background.submit(copy_context().run, backend.for_another_thread(job))
        yield
    finally:
        background.shutdown(cancel_futures=True)
