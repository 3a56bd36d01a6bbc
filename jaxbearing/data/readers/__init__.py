"""People's own files as recordings.

A format's reader gives groups of series that were recorded together. One group is chosen, its time columns
are checked and give the sample rate, and its other columns become the channels.
"""

import csv
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.data.readers import groups, timing
from jaxbearing.data.readers.columns import checked, separate
from jaxbearing.data.readers.contents import Contents, Rate, Request
from jaxbearing.data.readers.formats import reader_of
from jaxbearing.data.readers.long_table import by_sensor
from jaxbearing.data.readers.selection import Rows, names_meant, row_range
from jaxbearing.data.readers.selection import pick_channels as pick_channels
from jaxbearing.data.readers.split_clock import with_joined_clock
from jaxbearing.data.readers.stored import EXCERPT, Column, StoredChannel
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError
from tfds_builders.errors import DatasetError


def read(
    path: str | os.PathLike[str],
    *,
    sample_rate: float | None = None,
    channels: Sequence[str] = (),
    prefer: Sequence[str] = (),
    rows: Rows | None = None,
    stream: bool = False,
) -> Recording:
    """Read the signals in a file, without its time and index columns.

    Args:
        path: Text (also gzipped), LVM, a workbook, Parquet, MAT, HDF5, NPY, NPZ, WAV, FLAC, TDMS or UFF 58.
            The content tells which.
        sample_rate: In Hz. If the file states a rate too, they must agree within 0.1%.
        channels: The channels to read, in order. By default all those at the file's highest rate.
        prefer: Where a file has signals at several rates or times, read those that were recorded together
            with these. Unlike `channels`, the names need not exist.
        rows: The first and the last row to read, as messages number them: lines in text and workbooks, and
            otherwise samples from 1. None leaves that end open.
        stream: Leave a long file's samples on disk, where its format allows. Slicing a channel reads them.

    Returns:
        A recording whose sample rate is None if nothing gives it. Its channels are float32 where that
        holds the file's values exactly, and otherwise float64.

    Raises:
        DataError: The file is missing or damaged, has a pause or a missing value, or can be read in two ways.
    """
    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise ArgumentError(f"the sample rate must be a positive number of Hz, got {sample_rate}")
    path, request = Path(path).expanduser(), Request(stream, row_range(rows))
    wanted = [channels] if isinstance(channels, str) else channels
    given = [] if sample_rate is None else [Rate("the rate given", float(sample_rate))]
    with _reading(path):
        tables = (with_joined_clock(each.stretch(request.rows)) for each in reader_of(path)(path, request))
        found = [group for table in tables for group in by_sensor(table, stream=stream)]
        contents = groups.choose(found, path, wanted, prefer)
        names, rates = separate(replace(contents, rates=given + contents.rates), path)
        rate = timing.settle(rates)
        signals: dict[str, Any] = {
            name: _channel(contents, name, path, stream=stream)
            for name in names_meant(wanted, names) or names
        }
    return Recording(signals, rate, rpm=contents.rpm, source=str(path))


def _channel(contents: Contents, name: str, path: Path, *, stream: bool) -> Column:
    column = contents.columns[name]
    if stream and isinstance(column, StoredChannel) and len(column) > EXCERPT:
        return StoredChannel(len(column), partial(_excerpt, contents, name, path))
    return checked(contents, name, 0, len(column))


def _excerpt(contents: Contents, name: str, path: Path, start: int, stop: int) -> np.ndarray:
    with _reading(path):
        return checked(contents, name, start, stop)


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
    except csv.Error as error:
        raise DataError(f"{path}: is not a table of numbers ({error})") from None
    except MemoryError:
        raise DataError(f"{path}: does not fit in memory; split it into shorter recordings") from None
    except Exception as error:  # each library fails on a damaged file in many ways
        if isinstance(error, OSError) and error.filename:
            raise DataError(f"{path}: {error.strerror}") from None
        cause = " ".join(str(getattr(error, "error_string", error)).split())[:120] or type(error).__name__
        raise DataError(f"{path}: is damaged or cut short ({cause}); save or copy it again") from error
