"""Where the rows of a feature table lie: on a device, or in a temporary file if they would not fit there."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.errors import TrainingError
from jaxbearing.files import scratch_folder

FEWEST_ROWS = 1024


class DeviceRows:
    """A float32 array on one device, which is written in runs of rows and read by lists of them."""

    def __init__(self, shape: tuple[int, ...], device: jax.Device) -> None:
        # Rounding the size up lets tables of about the same size share their compiled programs.
        step = max(FEWEST_ROWS, 2 ** shape[0].bit_length() // 16)
        rows = math.ceil(shape[0] / step) * step if math.prod(shape[1:]) < 2**16 else shape[0]
        self._values, self._lock = jnp.zeros((rows, *shape[1:]), jnp.float32, device=device), Lock()

    def write(self, first: int, values: Array) -> None:
        with self._lock:
            self._values = _overwrite(self._values, values, first)

    def read(self, rows: np.ndarray) -> Array:
        return _take(self._values, rows.astype(np.int32))


@partial(jax.jit, donate_argnums=0)
def _overwrite(table: Array, values: Array, first: int) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(table, values, first, axis=0)


@jax.jit
def _take(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds")


class DiskRows:
    """The same in a file, from which rows are uploaded as they are read.

    The file has no name, so it goes when the process does, even on `kill -9`. It is read and not mapped,
    since mapped pages count as the process's memory.
    """

    def __init__(self, shape: tuple[int, ...], device: jax.Device) -> None:
        self._shape, self._device, self._lock = shape, device, Lock()
        self._row_bytes = 4 * math.prod(shape[1:])
        self._folder = scratch_folder()
        with self._writing():
            if (free := shutil.disk_usage(self._folder).free) < shape[0] * self._row_bytes:
                raise OSError(None, f"{free / 1e9:.3g} GB are free")
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def write(self, first: int, values: Array) -> None:
        with self._lock, self._writing():
            self._file.seek(first * self._row_bytes)
            self._file.write(np.asarray(values).data)
            self._file.flush()

    def read(self, rows: np.ndarray) -> Array:
        values = np.empty((len(rows), *self._shape[1:]), np.float32)
        with self._lock:
            for row, into in zip(rows.tolist(), values.reshape(len(rows), -1), strict=True):
                self._file.seek(row * self._row_bytes)
                self._file.readinto(into.data)
        return jax.device_put(values, self._device)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TrainingError(
                f"{self._folder} cannot hold {self._shape[0] * self._row_bytes / 1e9:.3g} GB of features "
                f"({error.strerror}): set TMPDIR to a folder on a disk with room"
            ) from error


Store = DeviceRows | DiskRows


def allocate(shapes: dict[str, tuple[int, ...]], rows: int, device: jax.Device) -> dict[str, Store]:
    """A store for each feature. `shapes` are those of one row."""
    fits = 4 * rows * sum(map(math.prod, shapes.values())) <= backend.table_bytes(device)
    kind = DeviceRows if fits else DiskRows
    return {name: kind((rows, *shape), device) for name, shape in shapes.items()}
