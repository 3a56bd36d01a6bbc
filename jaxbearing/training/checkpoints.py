"""The state of a run on disk, so that it can go on from there. Of several processes, the first keeps it."""

import io
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
from flax import nnx

from jaxbearing.errors import DataError
from jaxbearing.files import other_run, unwritable
from jaxbearing.inference.arrays import digest, read_arrays, write_arrays
from jaxbearing.inference.forward import Scaling
from jaxbearing.training import parallel
from jaxbearing.training.parallel import is_key
from jaxbearing.training.review import Epoch
from jaxbearing.training.steps import TrainState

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


class _Stored(NamedTuple):
    now: TrainState
    best: TrainState | None  # the best epoch's weights, where training stops early


class Checkpoints:
    """Each checkpoint is a folder named after its step. `keep_last` also saves after the last step."""

    def __init__(self, folder: Path, *, keep_last: bool = True) -> None:
        self._folder, self._keep_last, self._due = folder, keep_last, time.monotonic() + INTERVAL
        self._arrays: dict[str, Any] = _from_first_process(
            self._read() if parallel.is_first_process() else {}
        )
        saved = self._arrays.pop("position", None)
        self.position = None if saved is None else msgspec.json.decode(saved.tobytes(), type=Position)

    def restored(self, state: TrainState, best: TrainState | None) -> tuple[TrainState, TrainState | None]:
        """The state at `position` and the best epoch's weights, like those given, for one device."""
        assert self.position
        like = _Stored(state, best)
        leaves, saved = _named(like), self._arrays
        # Up to 0.3.0 the leaves were numbered, and lacked the last: the schedule's count of steps.
        if saved.keys() == set(map(str, range(len(leaves) - 1))):
            in_order = [*(saved[str(index)] for index in range(len(saved))), np.int32(self.position.steps)]
            saved = dict(zip(leaves, in_order, strict=True))
        shapes = {name: _without_keys(leaf).shape for name, leaf in leaves.items()}
        if {name: array.shape for name, array in saved.items()} != shapes:
            raise other_run(self._folder, "another network")
        values = (
            jax.random.wrap_key_data(saved[name], impl=jax.random.key_impl(leaf))
            if is_key(leaf)
            else saved[name]
            for name, leaf in leaves.items()
        )
        return jax.tree.unflatten(jax.tree.structure(like), values)

    def require_features(self, scaling: Scaling) -> None:
        """Those computed anew must have the statistics of those that the run began with."""
        if self.position and not scaling.is_near(self.position.scaling):
            raise other_run(self._folder, "other features")

    def require_room(self, state: Any, copies: int) -> None:
        needed = copies * sum(leaf.nbytes for leaf in jax.tree.leaves(state) if not is_key(leaf)) + HEADROOM
        if parallel.is_first_process() and (free := shutil.disk_usage(self._folder).free) < needed:
            raise unwritable(
                self._folder, f"checkpoints need {needed / 1e6:.3g} MB, {free / 1e6:.3g} are free"
            )

    def offer(
        self,
        position: Position,
        fetch_state: Callable[[], TrainState],
        best: TrainState | None,
        *,
        last: bool,
    ) -> None:
        """Save if it is time, or if this is the last step and it is to be kept."""
        is_due = self._keep_last if last else time.monotonic() >= self._due
        if not (is_due and parallel.is_first_process()):
            return
        state = _Stored(fetch_state(), best)
        self.require_room(state, copies=1)
        arrays = {name: np.asarray(_without_keys(leaf)) for name, leaf in _named(state).items()}
        arrays["position"] = np.frombuffer(msgspec.json.encode(position), np.uint8)
        arrays["sha256"] = _checksum(arrays)
        try:
            seconds = write_arrays(self._folder / f"step-{position.steps}", arrays)
        except ValueError as error:  # how TensorStore reports a full disk
            raise unwritable(self._folder, str(error).partition(" [")[0][:200]) from error
        finally:
            self._tidy()
        self._due = time.monotonic() + max(INTERVAL, seconds / TIME_SHARE)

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
            arrays = read_arrays(path, limit=sys.maxsize)
            if not np.array_equal(arrays.pop("sha256"), _checksum(arrays)):
                raise ValueError("the checksum differs")
        except (ValueError, KeyError) as error:
            raise DataError(f"{path} is damaged: delete it, and that run starts anew") from error
        return arrays


def _named(state: _Stored) -> dict[str, Any]:
    """The leaves in order, by attribute paths such as `now.parameters.head.kernel`."""
    named: dict[str, Any] = {}
    for path, node in jax.tree.leaves_with_path(state, is_leaf=lambda node: isinstance(node, nnx.Variable)):
        name, leaves = jax.tree_util.keystr(path, simple=True, separator="."), jax.tree.leaves(node)
        named |= {f"{name}.{index}" if index else name: leaf for index, leaf in enumerate(leaves)}
    return named


def _without_keys(leaf: Any) -> Any:
    """NumPy takes a random key only as its integers."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf


def _from_first_process(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if jax.process_count() == 1:
        return arrays
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    return dict(np.load(io.BytesIO(parallel.from_first_process(packed.getvalue()))))


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(digest(arrays).encode(), np.uint8)
