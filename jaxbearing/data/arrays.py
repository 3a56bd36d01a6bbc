"""Between recordings and plain arrays, for a training loop of one's own or data that is already cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbearing.bearings import Geometry
from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Outcome
from jaxbearing.data.windows import Windows
from jaxbearing.errors import ArgumentError, require

ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False, repr=False)
class WindowSet:
    """Labelled windows, which are read on demand. It is a source for Grain, or a dataset for PyTorch.

    Each window has lost its mean, since a sensor's offset can give the label away.
    """

    windows: Windows
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """`x` is the window `[channel, time]` in float32, and `y` the index of its class."""
        require(
            isinstance(index, Integral), "the index", index, "a whole number; arrays() gives all the windows"
        )
        return {"x": self.windows[np.array([index])].samples()[0].astype(np.float32), "y": self.labels[index]}

    def __repr__(self) -> str:
        """Grain compares this text when it restores a loader, so it is the same in every process."""
        return f"WindowSet({len(self)} windows, {self.windows.fingerprint()[:16]})"

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """All the windows `[n, channel, time]` in float32, and their class indices `[n]`."""
        x = np.empty((len(self), len(self.windows.recordings[0].channels), self.windows.size), np.float32)
        for first in range(0, len(self), ROWS_AT_ONCE):
            x[first : first + ROWS_AT_ONCE] = self.windows[first : first + ROWS_AT_ONCE].samples()
        return x, self.labels.copy()


@dataclass(frozen=True, eq=False)
class WindowSets:
    """What `jb.split` returns.

    Attributes:
        classes: The names that the class indices stand for.
        channels: The names along each window's first axis.
        sample_rate: In Hz. Recordings at a higher rate have been resampled to it.
        protocol: How the sets were kept apart.
        shared: What the training and test sets still have in common, such as "bearings".
    """

    train: WindowSet
    validation: WindowSet
    test: WindowSet
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    sample_rate: float
    protocol: Outcome
    shared: list[str]


def from_arrays(
    X: ArrayLike,
    y: ArrayLike | None,
    *,
    sample_rate: float,
    groups: ArrayLike | None = None,
    classes: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    rpm: ArrayLike | None = None,
    geometry: Geometry | None = None,
) -> list[Recording]:
    """Make a recording of each row, for `jb.fit`, `jb.evaluate` and `jb.compare`.

    Args:
        X: Signals `[n, channel, time]`, or `[n, time]` for one channel. They are not copied.
        y: Each row's class `[n]`, as an index or a name. A model's classes come in sorted order.
            None gives recordings without labels.
        sample_rate: In Hz.
        groups: Each row's physical bearing `[n]`. Rows of one group stay in one set.
        classes: The names that the indices in `y` stand for.
        channels: Their names. By default they are "1", "2" and so on.
        rpm: The shaft's speed, as one number or one for each row. The envelope method needs it.
        geometry: The bearing's geometry, which the envelope method also needs.

    Returns:
        The recordings, in the order of the rows.

    >>> [each.label for each in from_arrays(np.eye(2), [1, 0], sample_rate=1000, classes=["good", "bad"])]
    ['bad', 'good']
    """
    signals = _as_array("X", X)
    if signals.ndim not in (2, 3) or signals.dtype.kind not in "fiu" or not signals.size:
        found = f"{signals.dtype}{list(signals.shape)}"
        raise ArgumentError(f"X must hold real numbers as [n, channel, time] or [n, time], got {found}")
    signals = signals[:, None] if signals.ndim == 2 else signals
    count, width, length = signals.shape
    if width > length:
        raise ArgumentError(
            f"X must be [n, channel, time], got {list(signals.shape)}: swap its last two axes"
        )
    names = [str(number + 1) for number in range(width)] if channels is None else list(channels)
    require(len(set(names)) == len(names) == width, "channels", channels, f"{width} different names")
    labels, places = ([None] * count,) * 2 if y is None else _labelled(_for_each_row("y", y, count), classes)
    owners = [None] * count if groups is None else list(map(str, _for_each_row("groups", groups, count)))
    speeds: list[Any] = [rpm] * count if np.ndim(rpm) == 0 else _for_each_row("rpm", rpm, count).tolist()  # type: ignore[arg-type]
    return [
        Recording(
            dict(zip(names, signals[row], strict=True)),
            sample_rate,
            label=labels[row],
            class_index=places[row],
            bearing=owners[row],
            # The `recording` protocol keeps those of one source together.
            source=f"row {row}" if groups is None else f"group {owners[row]}",
            rpm=speeds[row],
            geometry=geometry,
        )
        for row in range(count)
    ]


def _as_array(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be one array, with rows of equal length") from error


def _for_each_row(name: str, values: Any, count: int) -> np.ndarray:
    array = _as_array(name, values)
    if array.shape != (count,):
        raise ArgumentError(
            f"{name} must have one value for each of the {count} rows, got shape {array.shape}"
        )
    if any(value is None or value != value for value in array.tolist()):
        raise ArgumentError(f"{name} has a missing value: leave that row out")
    return array


def _labelled(y: np.ndarray, classes: Sequence[str] | None) -> tuple[list, list]:
    """Each row's label, and that label's place among the classes."""
    if y.dtype.kind == "f":
        require(bool(np.all(y == np.rint(y))), "y", y, "class indices or names")
        y = y.astype(int)
    y = y.astype(str) if y.dtype == object else y
    if classes is None:
        return list(map(str, y.tolist())), np.unique(y, return_inverse=True)[1].tolist()
    names = list(map(str, classes))
    require(len(set(names)) == len(names), "classes", classes, "different names")
    place_of = {name: place for place, name in enumerate(names)} | {
        place: place for place in range(len(names))
    }
    if unknown := [value for value in np.unique(y).tolist() if value not in place_of]:
        raise ArgumentError(
            f"y holds {unknown[0]!r}, which is no index or name in classes ({len(names)} names)"
        )
    places = [place_of[value] for value in y.tolist()]
    return [names[place] for place in places], places
