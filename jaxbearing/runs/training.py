"""The training of one model: its identity, its checkpoints, and the features that it shares with others."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike

import jax
import numpy as np

from jaxbearing import worker
from jaxbearing.data.windows import Windows
from jaxbearing.errors import ArgumentError
from jaxbearing.evaluation.results import to_json
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, ScikitMethod, settings_of
from jaxbearing.runs.code import code_of
from jaxbearing.runs.folder import workspace
from jaxbearing.runs.identity import Identity
from jaxbearing.training import loop, parallel
from jaxbearing.training.checkpoints import Checkpoints
from jaxbearing.training.loop import OnEpoch, Progress, no_progress
from jaxbearing.training.meanwhile import compiling
from jaxbearing.training.review import Epoch
from jaxbearing.training.scikit import FittedEstimator
from jaxbearing.training.table import FeatureTable, tables_for
from jaxbearing.training.transfer import fingerprint_of

Tables = tuple[FeatureTable, FeatureTable]  # of the training set and of the validation set


def table_devices(method: Method, count: int | None) -> parallel.Devices:
    """scikit-learn reads all the features on the host, so its table is not shared out."""
    return (worker.own_device(),) if isinstance(method, ScikitMethod) else parallel.choose_devices(count)


@dataclass(frozen=True, eq=False)
class Training:
    """All that decides a model's weights and learning curves. `devices` is a count, or None for all GPUs."""

    method: Method
    windows: Windows
    validation: Windows
    seed: int = 0
    devices: int | None = None
    init: Model | None = None

    def __post_init__(self) -> None:
        parallel.choose_devices(self.devices)  # A wrong count is refused before any work.

    @property
    def key(self) -> Hashable:
        """Equal for trainings that have the same `identity`, which takes seconds to find."""
        settings = to_json(settings_of(self.method))
        return type(self.method).__qualname__, settings, self.seed, self.windows.fingerprint()

    @cached_property
    def identity(self) -> Identity:
        settings = {
            "method": type(self.method).__qualname__,
            "settings": settings_of(self.method),
            "seed": int(self.seed),
            "devices": len(parallel.choose_devices(self.devices)),
            "data_sha256": [self.windows.fingerprint(), self.validation.fingerprint()],
        }
        if self.init:
            settings["init_sha256"] = fingerprint_of(self.init)
        return Identity.of(settings, self.windows.recordings, code_of(self.method, self.windows))

    def tables(self) -> Tables:
        devices = table_devices(self.method, self.devices)
        channel_rms = self.init.scaling.channel_rms if self.init else None
        return tables_for(self.method, self.windows, self.validation, self.seed, devices, channel_rms)

    def run(
        self,
        checkpoints: str | PathLike[str] | None = None,
        progress: Progress = no_progress,
        tables: Callable[["Training"], Tables] = tables,
        *,
        keep_last: bool = True,
        on_epoch: OnEpoch | None = None,
    ) -> tuple[Model | FittedEstimator, list[Epoch]]:
        """Train, going on from the folder of `checkpoints`. With `keep_last`, a repeat needs no training."""
        self._require_agreement()
        if isinstance(self.method, ScikitMethod):
            progress(0, 1, "features")
            return FittedEstimator.fit(self.method, tables(self)[0], self.seed), []
        with ExitStack() as stack:
            saved = None
            if checkpoints:
                saved = Checkpoints(
                    stack.enter_context(workspace(checkpoints, self.identity)), keep_last=keep_last
                )
                if outcome := loop.finished(self.method, self.windows, self.seed, self.init, saved):
                    return outcome
            progress(0, 1, "features")
            devices = parallel.choose_devices(self.devices)
            compile_steps = partial(loop.compile_steps, self.method, self.windows, devices, self.seed)
            stack.enter_context(compiling(self.method, compile_steps))
            return loop.train(
                self.method,
                *tables(self),
                seed=self.seed,
                init=self.init,
                progress=progress,
                on_epoch=on_epoch,
                saved=saved,
            )

    def _require_agreement(self) -> None:
        if jax.process_count() == 1:
            return
        shared = to_json([self.identity.settings, [code.traced for code in self.identity.code]])
        own = np.frombuffer(hashlib.sha256(shared.encode()).digest(), np.uint8)
        if np.ptp(parallel.from_each_process(own), axis=0).any():
            raise ArgumentError("the processes of this run differ in settings or data: start them all alike")
