"""Rows of features in a temporary file, for when they would not fit in memory."""

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import numpy as np

from jaxbearing.errors import TrainingError


class DiskRows:
    """Like a float32 array that is written in runs of rows and read by lists of them.

    The file has no name, so it goes when the process does, even on `kill -9`. It is read and not mapped,
    since mapped pages count as the process's memory.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self._position = shape, Lock()
        self._row_bytes = 4 * math.prod(shape[1:])
        self._folder = os.environ.get("TMPDIR") or "/var/tmp"  # /tmp often lies in memory
        with self._writing():
            if (free := shutil.disk_usage(self._folder).free) < shape[0] * self._row_bytes:
                raise OSError(None, f"{free / 1e9:.3g} GB are free")
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def __setitem__(self, rows: slice, values: np.ndarray) -> None:
        with self._position, self._writing():
            self._file.seek(rows.start * self._row_bytes)
            self._file.write(values.data)
            self._file.flush()

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), *self.shape[1:]), np.float32)
        for row, into in zip(rows.tolist(), values.reshape(len(rows), -1), strict=True):
            os.preadv(self._file.fileno(), [into.data], row * self._row_bytes)
        return values

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TrainingError(
                f"{self._folder} cannot hold {self.shape[0] * self._row_bytes / 1e9:.3g} GB of features "
                f"({error.strerror}): set TMPDIR to a folder on a disk with room"
            ) from error
