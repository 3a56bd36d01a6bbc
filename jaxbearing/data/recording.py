"""One stretch of synchronous signals, and what is known about it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache

import numpy as np

from jaxbearing.bearings import Geometry
from jaxbearing.errors import ArgumentError


class LazyChannels(Mapping[str, np.ndarray]):
    """Channels whose names are known now and whose samples are loaded on first use."""

    def __init__(self, names: Sequence[str], load: Callable[[], Mapping[str, np.ndarray]]) -> None:
        self._names = tuple(names)
        self._load = cache(load)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        return self._load()[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"LazyChannels{self._names}"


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

    def __post_init__(self) -> None:
        for name, value in (("sample rate", self.sample_rate), ("rpm", self.rpm)):
            if value is not None and not 0 < value < math.inf:
                raise ArgumentError(f"{self.name}: the {name} must be a positive number, got {value}")

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.source or "the recording"
