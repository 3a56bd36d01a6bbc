"""A Ctrl-C that cannot get lost.

Python raises `KeyboardInterrupt` wherever the program happens to be. It drops one that is raised in a
finaliser or in a callback of the garbage collector, which JAX runs often, and a library that tries an
optional import may drop one too.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REPEAT_SECONDS = 0.05


class _Interrupt:
    """Raises `KeyboardInterrupt`, and raises it again whenever the program has carried on regardless."""

    def __init__(self) -> None:
        self.has_come = False
        self._is_over = False
        self._is_repeat = False
        self._repeater = threading.Thread(target=self._repeat, daemon=True)
        self._wake = threading.Event()

    def handle(self, *_: object) -> None:
        is_repeat, self._is_repeat = self._is_repeat, False
        if not self.has_come:
            self.has_come = True
            self._repeater.start()
        if not (is_repeat and (self._is_over or _is_cleaning_up())):
            raise KeyboardInterrupt

    def stop(self) -> None:
        self._is_over = True
        self._wake.set()
        if self._repeater.is_alive():
            self._repeater.join()

    def _repeat(self) -> None:
        while not self._wake.wait(REPEAT_SECONDS):
            self._is_repeat = True
            _thread.interrupt_main()


def _is_cleaning_up() -> bool:
    """Whether the running code is handling an interrupt, and so must be left to finish."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@contextmanager
def interruptible() -> Iterator[None]:
    """After a Ctrl-C, the block ends with `KeyboardInterrupt`, whatever became of the first one."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the signal is ignored, or is another handler's business
        return
    interrupt, report = _Interrupt(), sys.unraisablehook

    def report_unless_interrupt(unraisable: Any) -> None:
        if not isinstance(unraisable.exc_value, KeyboardInterrupt):
            report(unraisable)

    sys.unraisablehook = report_unless_interrupt
    signal.signal(signal.SIGINT, interrupt.handle)
    try:
        yield
    except Exception as error:
        if interrupt.has_come:  # as the ImportError of a module that was interrupted
            raise KeyboardInterrupt from error
        raise
    finally:
        interrupt.stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report
    if interrupt.has_come:
        raise KeyboardInterrupt
