"""Named arrays on disk, in Orbax's format. Models and checkpoints are both stored this way."""

import hashlib
import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
import tensorstore

from jaxbearing.errors import DataError


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


@contextmanager
def _root_logger_unchanged() -> Iterator[None]:
    """Orbax logs through Abseil, which calls `logging.basicConfig` if the root logger has no handler."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


@_root_logger_unchanged()
def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> float:
    """Write from this process alone, and return the seconds taken. The folder appears only when whole."""
    import orbax.checkpoint as ocp  # two seconds to import

    started = time.monotonic()
    alone = ocp.options.MultiprocessingOptions(jax.process_index(), active_processes={jax.process_index()})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as writer:
        writer.save(path, arrays)
    # Orbax needs only that this marker exists, and fills it with the user's absolute path.
    (path / "commit_success.txt").write_bytes(b"")
    return time.monotonic() - started


def read_arrays(path: Path, limit: int) -> dict[str, np.ndarray]:
    """With TensorStore, on which Orbax stands: its reads are quick to start, and fail without log lines."""
    base = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{path}/"}}
    store = tensorstore.KvStore.open(base).result()
    keys = [key.decode() for key in store.list().result()]
    names = [key.removesuffix("/.zarray") for key in keys if key.endswith("/.zarray")]
    arrays = {
        name: tensorstore.open({"driver": "zarr"}, kvstore=store / f"{name}/").result() for name in names
    }
    sizes = (
        max(math.prod(array.shape), math.prod(filter(None, array.chunk_layout.read_chunk.shape or ())))
        * array.dtype.numpy_dtype.itemsize
        for array in arrays.values()
    )
    if sum(sizes) > limit:
        raise DataError(f"{path} holds over {limit >> 30} GiB of weights, the limit for a model")
    return {name: array.read().result() for name, array in arrays.items()}
