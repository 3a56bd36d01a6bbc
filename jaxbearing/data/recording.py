"""One stretch of synchronous signals, and what is known about it."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from threading import RLock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from jaxbearing.bearings import Geometry
from jaxbearing.errors import ArgumentError, DataError

CACHE_BUDGET = 2**30  # bytes of lazily read samples that stay in memory

Channels = Mapping[str, np.ndarray]
# None counts for over a third, so that even the longest stays while it is worked on, with its resampled copy.
_cache: LRUCache = LRUCache(
    CACHE_BUDGET, lambda channels: min(sum(x.nbytes for x in channels.values()), CACHE_BUDGET // 3)
)
_cache_lock = RLock()  # held while loading too, since not every reader can be used from two threads


class LazyChannels(Channels):
    """Channels whose names are known now and whose samples are loaded on use.

    The most recently used stay in memory, up to `CACHE_BUDGET` in all, and the others are loaded again.
    """

    def __init__(self, names: Sequence[str], load: Callable[[], Channels]) -> None:
        self._names, self._load, self._key = tuple(names), load, object()

    @classmethod
    def forgetting(cls, loaded: Channels, load: Callable[[], Channels]) -> "LazyChannels":
        """Samples that are at hand, and that `load` can give again."""
        channels = cls(list(loaded), load)
        channels.length, channels.digest = len(next(iter(loaded.values()))), _digest(loaded)
        with _cache_lock:
            _cache[channels._key] = loaded
        return channels

    @cached_property
    def length(self) -> int:
        return len(self[self._names[0]])

    @cached_property
    def digest(self) -> bytes:
        return _digest(self)

    @cached(_cache, key=lambda self: self._key)
    def _samples(self) -> Channels:
        loaded = self._load()
        return {name: np.asarray(loaded[name]) for name in self._names}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        with _cache_lock:
            return self._samples()[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"LazyChannels{self._names}"


class Origin(NamedTuple):
    """Recordings of one `group` share samples. This one starts at `seconds` on their common time axis."""

    group: int
    seconds: float


@dataclass(frozen=True, eq=False)
class Recording:
    """Named 1-D channels at one sample rate. Whatever is not known is None.

    Attributes:
        channels: In order of preference: a method takes the first ones unless told otherwise.
        sample_rate: In Hz.
        label: The class to learn.
        faults: Names from `bearings.FAULT_TYPES`; empty for a healthy bearing.
        bearing: Identifies the physical bearing, so that a split can keep it on one side.
        condition: Identifies the load and speed.
        source: The file that it came from.
        recorded_rate: In Hz, the rate before it was brought to a model's.
        origin: Training sets this where it finds that other recordings share samples with this one.
        class_index: The label's place among a model's classes. By default they are in order of appearance.
    """

    channels: Mapping[str, np.ndarray]
    sample_rate: float | None = None
    _: KW_ONLY
    label: str | None = None
    faults: tuple[str, ...] | None = None
    bearing: str | None = None
    condition: str | None = None
    rpm: float | None = None
    geometry: Geometry | None = None
    source: str | None = None
    simulated: bool = False
    recorded_rate: float | None = None
    origin: Origin | None = None
    class_index: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("sample rate", self.sample_rate), ("rpm", self.rpm)):
            if value is not None and (isinstance(value, str) or not 0 < value < math.inf):
                raise ArgumentError(f"{self.name}: the {name} must be a positive number, got {value!r}")

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.source or "the recording"

    @cached_property
    def digest(self) -> bytes:
        """A hash of the samples, taken once."""
        return self.channels.digest if isinstance(self.channels, LazyChannels) else _digest(self.channels)


def as_recordings(recordings: Iterable[Recording], name: str = "recordings") -> list[Recording]:
    """The recordings as a list that is not empty, or else an error that says how to make them."""
    is_list = isinstance(recordings, Iterable) and not isinstance(recordings, str | Mapping)
    found = list(recordings) if is_list and not hasattr(recordings, "shape") else [None]
    if not all(isinstance(each, Recording) for each in found):
        raise ArgumentError(
            f"{name} must be a list of jb.Recording, as from jb.load_dataset, jb.read or "
            f"jb.from_arrays(X, y, sample_rate=...); got a {type(recordings).__name__} that is not"
        )
    if not found:
        raise DataError(f"{name} must hold one or more recordings, got none")
    return found  # type: ignore[return-value]


def class_of(recording: Recording) -> str:
    return recording.label or "+".join(recording.faults or ["healthy"])


def _digest(channels: Channels) -> bytes:
    digest = hashlib.sha256()
    for name, samples in channels.items():
        samples = np.ascontiguousarray(samples)
        digest.update(repr((name, samples.dtype.str, samples.shape)).encode())
        digest.update(samples.data)
    return digest.digest()


def fingerprint(recordings: Sequence[Recording]) -> str:
    """A digest of the samples and of all that is known about them, but not of where their files lie."""
    left_out = {"channels", "source", "origin"}
    if all(recording.class_index is None for recording in recordings):  # Stored runs depend on this digest.
        left_out.add("class_index")
    known = [field.name for field in fields(Recording) if field.name not in left_out]
    each = [[recording.digest, *(getattr(recording, name) for name in known)] for recording in recordings]
    return hashlib.sha256(repr(each).encode()).hexdigest()
