"""Threads that do runs side by side, while the calling thread shows their progress and hears Ctrl-C.

XLA releases Python's lock while it computes. So threads keep every core busy, and unlike processes they
share the data, the features and the compiled programs.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, get_ident
from typing import Any

import jax
from threadpoolctl import threadpool_limits

from jaxbearing import backend, worker
from jaxbearing.worker import Worker

POLL_SECONDS = 0.05  # On Windows, Ctrl-C cannot end a wait without a timeout.

Job = Callable[[], None]


class Threads:
    """Runs jobs in threads of their own, and their callbacks in the thread that made this object."""

    def __init__(self) -> None:
        self._owner = get_ident()
        self._requests: SimpleQueue[tuple[Job, Event]] = SimpleQueue()
        self._stop = Event()
        self._errors: list[BaseException] = []

    def in_owner(self, callback: Callable[..., Any]) -> Callable[..., None]:
        """Wrap a callback, so that a worker which calls it waits until the owning thread has run it."""

        def request(*arguments: Any) -> None:
            if get_ident() == self._owner:
                callback(*arguments)
                return
            answered = Event()
            self._requests.put((partial(callback, *arguments), answered))
            while not answered.wait(POLL_SECONDS):
                worker.raise_if_stopped()

        return request

    def run(self, jobs: Sequence[tuple[jax.Device, Job]]) -> None:
        """Return when every job has ended. An error or Ctrl-C stops the others first, and is then raised."""
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(jobs), __name__) as pool:
            try:
                self._serve([pool.submit(backend.for_another_thread(self._work), *job) for job in jobs])
            finally:
                self._stop.set()

    def beside(self, jobs: Sequence[Job]) -> None:
        """From within a job, do further jobs at once on the same device, and wait for them."""
        with ThreadPoolExecutor(len(jobs), __name__) as pool:
            for job in jobs:
                pool.submit(backend.for_another_thread(self._work), worker.own_device(), job)
        worker.raise_if_stopped()

    def _work(self, device: jax.Device, job: Job) -> None:
        worker.current.set(Worker(device, self._stop))
        try:
            job()
        except BaseException as error:
            self._errors.append(error)
            self._stop.set()

    def _serve(self, running: list[Future]) -> None:
        for future in running:
            future.add_done_callback(lambda _: self._requests.put((lambda: None, Event())))  # ends the wait
        while not self._errors and not all(future.done() for future in running):
            with suppress(Empty):
                request, answered = self._requests.get(timeout=POLL_SECONDS)
                request()
                answered.set()
        if self._errors:
            raise self._errors[0]
