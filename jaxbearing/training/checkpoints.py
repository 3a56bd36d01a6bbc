"""The state of a run on disk, so that it can go on from there. Of several processes, the first keeps it."""

import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from jaxbearing.data.windows import Windows
from jaxbearing.errors import DataError
from jaxbearing.training import parallel, storage
from jaxbearing.training.features import Scaling
from jaxbearing.training.leaves import is_key, on_host
from jaxbearing.training.review import Epoch
from jaxbearing.training.steps import TrainState
from jaxbearing.training.workspace import other_run, unwritable, workspace

INTERVAL = 10.0  # seconds from one checkpoint to the next, at least
TIME_SHARE = 0.02  # of a run that saving may take
HEADROOM = 10**6  # bytes, for a checkpoint's metadata


@dataclass
class Position:
    """All that a run has, apart from its arrays. `totals` are the scores so far in the current epoch."""

    scaling: Scaling
    shapes: dict[str, tuple[int, ...]]
    steps: int = 0
    totals: list[float] = field(default_factory=lambda: [0.0] * 3)
    history: list[Epoch] = field(default_factory=list)


class Checkpoints:
    """Each is a folder named after its step, which Orbax gives that name only once it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._due = folder, time.monotonic() + INTERVAL
        self._arrays = parallel.from_first_process(self._read() if parallel.is_first_process() else {})
        saved = self._arrays.pop("position", None)
        self.position = None if saved is None else msgspec.json.decode(saved.tobytes(), type=Position)

    def restored(self, like: TrainState) -> TrainState:
        """The state at `position`, for one device."""
        leaves, structure = jax.tree.flatten(like)
        saved = [self._arrays.pop(str(index)) for index in range(len(self._arrays))]
        shapes = [(jax.random.key_data(leaf) if is_key(leaf) else leaf).shape for leaf in leaves]
        if [array.shape for array in saved] != shapes:
            raise other_run(self._folder, "another network")
        return jax.tree.unflatten(
            structure,
            [
                jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(leaf))
                if is_key(leaf)
                else array
                for leaf, array in zip(leaves, saved, strict=True)
            ],
        )

    def require_features(self, scaling: Scaling) -> None:
        """Those computed anew must have the statistics of those that the run began with."""
        if self.position and not scaling.is_near(self.position.scaling):
            raise other_run(self._folder, "other features")

    def require_room(self, state: TrainState, copies: int) -> None:
        needed = copies * sum(leaf.nbytes for leaf in jax.tree.leaves(state) if not is_key(leaf)) + HEADROOM
        if parallel.is_first_process() and (free := shutil.disk_usage(self._folder).free) < needed:
            raise unwritable(
                self._folder, f"checkpoints need {needed / 1e6:.3g} MB, {free / 1e6:.3g} are free"
            )

    def offer(self, position: Position, replicated: TrainState, *, last: bool) -> None:
        """Save if this is the last step, or if it is time."""
        if not parallel.is_first_process() or not (last or time.monotonic() >= self._due):
            return
        self.require_room(state := parallel.first_copy(replicated), copies=1)
        arrays = _arrays_of(state)
        arrays["position"] = np.frombuffer(msgspec.json.encode(position), np.uint8)
        arrays["sha256"] = _checksum(arrays)
        path = self._folder / f"step-{position.steps}"
        with storage.checkpointer() as writer:
            started = time.monotonic()
            try:
                writer.save(path, arrays)
            except ValueError as error:  # how TensorStore reports a full disk
                raise unwritable(self._folder, str(error).partition(" [")[0][:200]) from error
            finally:
                self._tidy()
        self._due = time.monotonic() + max(INTERVAL, (time.monotonic() - started) / TIME_SHARE)

    def _latest(self) -> Path | None:
        whole = {int(p.name[5:]): p for p in self._folder.glob("step-*") if p.name[5:].isdecimal()}
        return whole[max(whole)] if whole else None

    def _tidy(self) -> None:
        for path in set(self._folder.glob("step-*")) - {self._latest()}:
            shutil.rmtree(path, ignore_errors=True)

    def _read(self) -> dict[str, np.ndarray]:
        if not (path := self._latest()):
            return {}
        try:
            arrays = storage.read_arrays(path, limit=sys.maxsize)
            if not np.array_equal(arrays.pop("sha256"), _checksum(arrays)):
                raise ValueError("the checksum differs")
        except (ValueError, KeyError) as error:
            raise DataError(f"{path} is damaged: delete it, and that run starts anew") from error
        return arrays


@contextmanager
def checkpoints_in(
    folder: str | PathLike[str], settings: Mapping[str, Any], windows: Windows
) -> Iterator[Checkpoints]:
    first = parallel.is_first_process()
    with workspace(folder, settings, windows.recordings) if first else nullcontext(Path(folder)) as path:
        yield Checkpoints(path)


def _arrays_of(state: TrainState) -> dict[str, np.ndarray]:
    return {str(index): on_host(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(storage.digest(arrays).encode(), np.uint8)
