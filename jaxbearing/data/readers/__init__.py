"""People's own files as recordings: text, MAT, WAV, FLAC, NPY, NPZ and TDMS."""

import dataclasses
import importlib
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from jaxbearing.data.readers import timing, vocabulary
from jaxbearing.data.readers.contents import Contents, Excerpts, NoSignalError, Rate, check_size, listing
from jaxbearing.data.readers.stored import EXCERPT, StoredChannel
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError
from tfds_builders.errors import DatasetError

# Each reader's module, by the first bytes of its files and then by their ending. It is imported on first use.
SIGNATURES = {
    "matlab": (b"MATLAB 5", b"MATLAB 7"),
    "npy": (b"\x93NUMPY", b"PK\x03\x04"),
    "audio": (b"RIFF", b"RIFX", b"RF64", b"fLaC"),
    "tdms": (b"TDSm",),
}
SUFFIXES = {
    ".mat": "matlab",
    ".npy": "npy",
    ".npz": "npy",
    ".wav": "audio",
    ".flac": "audio",
    ".tdms": "tdms",
}


def read(
    path: str | os.PathLike[str], *, sample_rate: float | None = None, stream: bool = False
) -> Recording:
    """Read the signals in a file, without its time and index columns.

    Args:
        path: CSV or other text, MAT, WAV, FLAC, NPY, NPZ or TDMS. The content tells which.
        sample_rate: In Hz. If the file has a rate too, they must agree within 0.1%.
        stream: Leave a long file's samples on disk, unless it is MAT or NPZ. Slicing a channel reads them.

    Returns:
        A recording whose sample rate is None if nothing gives it. Its channels are float32 where that
        holds the file's values exactly, and otherwise float64.

    Raises:
        DataError: The file is missing or damaged, has a gap or a missing value, or can be read in two ways.
    """
    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise ArgumentError(f"the sample rate must be a positive number of Hz, got {sample_rate}")
    path = Path(path).expanduser()
    given = [] if sample_rate is None else [Rate("the rate given", float(sample_rate))]
    with _reading(path):
        reader = _reader_of(path)
        streams = stream and hasattr(reader, "excerpts")
        length, read_rows = reader.excerpts(path) if streams else Excerpts.whole(reader.read(path))

    def recording_of(rows: range, known: list[Rate]) -> Recording:
        with _reading(path):
            contents = read_rows(rows)
            contents.skipped = rows.start
            channels, rates = _separate(contents)
            return Recording(channels, timing.settle(known + rates), rpm=contents.rpm, source=str(path))

    head = recording_of(range(min(length, EXCERPT)), given)
    if length <= EXCERPT:
        return head

    @lru_cache(maxsize=1)
    def excerpt(rows: range) -> Mapping[str, np.ndarray]:
        known = [Rate("its first samples", head.sample_rate)] if head.sample_rate else []
        channels = recording_of(rows, known).channels
        if any(len(channels.get(name, ())) != len(rows) for name in head.channels):
            raise DataError(
                f"{path}: is cut short or changes after sample {rows.start}; save or copy it again"
            )
        return channels

    stored: dict[str, Any] = {name: StoredChannel(name, length, excerpt) for name in head.channels}
    return dataclasses.replace(head, channels=stored)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong becomes a `DataError` that names the file."""
    try:
        with np.errstate(all="ignore"):
            yield
    except DatasetError as error:
        raise DataError(str(error)) from None
    except DataError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    except MemoryError:
        raise DataError(f"{path}: does not fit in memory; split it into shorter recordings") from None
    except Exception as error:  # each library fails on a damaged file in many ways
        if isinstance(error, OSError) and error.filename:
            raise DataError(f"{path}: {error.strerror}") from None
        cause = " ".join(str(getattr(error, "error_string", error)).split())[:120] or type(error).__name__
        raise DataError(f"{path}: is damaged or cut short ({cause}); save or copy it again") from error


def _reader_of(path: Path) -> ModuleType:
    if not path.is_file():
        path.stat()
        raise DataError("is a folder or a stream; give the path of a file")
    check_size(path.stat().st_size, "its size")
    with path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise DataError("is empty; save or copy it again")
    known = (name for name, signatures in SIGNATURES.items() if start.startswith(signatures))
    module = next(known, None) or SUFFIXES.get(path.suffix.lower(), "text")
    if module == "matlab" and not start.startswith(b"MATLAB") and b"\0" not in start:
        module = "text"  # as `save -ascii` writes it
    return importlib.import_module(f"{__name__}.{module}")


def _separate(contents: Contents) -> tuple[dict[str, np.ndarray], list[Rate]]:
    """A file's channels, and all that it says of their rate."""
    channels, axes, rates = {}, {}, list(contents.rates)
    check_size(sum(values.size * max(values.itemsize, 4) for values in contents.columns.values()))
    for name, values in contents.columns.items():
        values = np.ascontiguousarray(values, np.result_type(values.dtype, np.float32))
        if not len(values):
            raise DataError("has no samples; save or copy it again")
        if not (finite := np.isfinite(values)).all():
            at = int(finite.argmin())
            trouble = (
                "is empty" if contents.lines is not None and np.isnan(values[at]) else f"is {values[at]}"
            )
            raise DataError(
                f"{contents.row(at)}, column {name!r} {trouble}; correct it, or keep one unbroken stretch"
            )
        values.flags.writeable = False
        alone = len(contents.columns) == 1 and not vocabulary.is_named(name, vocabulary.TIME)
        if name in contents.clocks:
            axes[name] = values
        elif contents.only_signals or alone:
            channels[name] = values
        elif timing.is_axis(name, values, leading=not channels):
            axes[name] = values
        elif (rate := vocabulary.stated_rate(name, str(values[0]))) and values.min() == values.max():
            rates.append(rate)
        else:
            channels[name] = values
    if not channels:
        found = f", only the time or index {listing(list(axes))}" if axes else ""
        raise NoSignalError(f"has no signal{found}; save one column per channel")
    rates += [rate for name, values in axes.items() if (rate := timing.rate_of(name, values, contents))]
    return dict(sorted(channels.items(), key=lambda channel: _is_context(*channel))), rates


def _is_context(name: str, values: np.ndarray) -> bool:
    """Methods take the first channels, and those must not be a speed, a label or a sensor's number."""
    return vocabulary.is_operating(name) or bool(values[0] >= 1 and values.min() == values.max())


def pick_channels(recording: Recording, wanted: Sequence[str]) -> Recording:
    """The recording with only these channels, in this order. One entry may list several, as in `DE, FE`."""
    known = {name.casefold(): name for name in recording.channels} | {
        name: name for name in recording.channels
    }

    def resolve(text: str, separators: Sequence[str]) -> list[str]:
        if name := known.get(text) or known.get(text.casefold()):
            return [name]
        if not separators:
            choices = listing(list(recording.channels), 16)
            raise DataError(f"{recording.name}: has no channel {text!r}; choose from {choices}")
        return [
            name for part in re.split(separators[0], text) for name in resolve(part.strip(), separators[1:])
        ]

    names = [name for entry in wanted for name in resolve(entry, (r"[,;|+]", r"\s+"))]
    channels = {name: recording.channels[name] for name in names}
    return dataclasses.replace(recording, channels=channels) if channels else recording
