"""Features that several runs have in common are computed once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from threading import Lock, get_ident
from typing import Any, TypeVar

from jaxbearing.runs.code import feature_code_of
from jaxbearing.runs.training import Tables, Training, table_devices
from jaxbearing.training.table import copies_of

Value = TypeVar("Value")


@dataclass
class _Entry:
    key: Any
    value: Any = None
    computing: Lock = field(default_factory=Lock)


class FeatureCache:
    """It holds the features that each thread asked for last, and gives them to any thread that needs them."""

    def __init__(self) -> None:
        self._last: dict[Hashable, _Entry] = {}
        self._lock = Lock()

    def tables(self, training: Training) -> Tables:
        method, windows, validation = training.method, training.windows, training.validation
        copies = copies_of(method, windows)
        data = windows.fingerprint(), validation.fingerprint()
        devices = table_devices(method, training.devices)
        key = data, feature_code_of(method, windows), copies, training.seed if copies > 1 else None, devices
        for_training, for_validation = self.get(key, training.tables)
        return replace(for_training, windows=windows), for_validation

    def get(self, key: Any, compute: Callable[[], Value]) -> Value:
        """The thread's last value is let go before another is computed, so that its memory is free."""
        with self._lock:
            entry = next((each for each in self._last.values() if each.key == key), _Entry(key))
            self._last[get_ident()] = entry
        with entry.computing:
            if entry.value is None:
                entry.value = compute()
        return entry.value

    def release(self) -> None:
        """Let go of this thread's value, since the thread does no more runs."""
        with self._lock:
            self._last.pop(get_ident(), None)
