"""What a thread needs to know while it does one of several runs side by side."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event

import jax


@dataclass(frozen=True)
class Worker:
    """A thread that does runs on `device`, until `stop` is set."""

    device: jax.Device
    stop: Event


class Stopped(BaseException):
    """Unwinds a worker after Ctrl-C or after another worker's error. It never reaches the user."""


current: ContextVar[Worker | None] = ContextVar("worker", default=None)


def own_device() -> jax.Device:
    """The device for work that is not shared out: this worker's, or else the first."""
    worker = current.get()
    return worker.device if worker else jax.local_devices()[0]


def raise_if_stopped() -> None:
    worker = current.get()
    if worker and worker.stop.is_set():
        raise Stopped


def until_stopped(items: Iterable) -> Iterator:
    """The items of a long loop, which so ends soon after a stop."""
    for item in items:
        raise_if_stopped()
        yield item
