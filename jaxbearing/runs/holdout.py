"""Runs that score a method on a held-out test set, and the list of them for several methods and seeds."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, cast

from jaxbearing.data.recording import Recording, as_recordings
from jaxbearing.data.splits import Protocol, Split, check_protocol, conditions_of, in_every_condition
from jaxbearing.errors import ArgumentError
from jaxbearing.evaluation.evidence import class_view
from jaxbearing.evaluation.holdout import Result, divide, score_test_set
from jaxbearing.evaluation.results import Record, Summary, record, summarise
from jaxbearing.evaluation.stress import SensorFailure, Stress
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method
from jaxbearing.runs.feature_cache import FeatureCache
from jaxbearing.runs.run import Run
from jaxbearing.runs.schedule import devices_for_each
from jaxbearing.runs.training import Tables, Training
from jaxbearing.training.loop import OnEpoch, Progress
from jaxbearing.training.preparation import prepare, seeds_from


def run_label(row: str, seed: int, condition: str | None = None) -> str:
    return ", ".join(filter(None, [row, f"seed {seed}", condition]))


def train_and_score(
    training: Training,
    sets: Split,
    checkpoints: str | PathLike[str] | None,
    progress: Progress,
    tables: Callable[[Training], Tables] = Training.tables,
    *,
    keep_last: bool = True,
    on_epoch: OnEpoch | None = None,
) -> Result:
    started = time.perf_counter()
    model, history = training.run(checkpoints, progress, tables, keep_last=keep_last, on_epoch=on_epoch)
    if isinstance(model, Model):
        model = model.fit_novelty(sets.train)
    scored = score_test_set(model, sets)
    return Result(model, sets, training.seed, history, *scored, time.perf_counter() - started)


@dataclass(frozen=True, eq=False, kw_only=True)
class HoldoutRun(Run[Record, Result]):
    """`row` names the method in a table. `has_view` adds a confusion matrix and a t-SNE map to the record."""

    record_type: ClassVar[type] = Record

    row: str
    sets: Split
    stresses: Sequence[Stress]
    has_view: bool

    def scoring(self) -> dict[str, Any]:
        test = self.sets.test.fingerprint()
        return {
            "protocol": self.sets.protocol,
            "test_sha256": test,
            "stresses": self.stresses,
            "view": self.has_view,
        }

    def execute(
        self, checkpoints: Path | None, progress: Progress, cache: FeatureCache, on_epoch: OnEpoch | None
    ) -> tuple[Record, Result]:
        result = train_and_score(
            self.training,
            self.sets,
            checkpoints,
            progress,
            cache.tables,
            keep_last=self.is_shown,
            on_epoch=on_epoch,
        )
        scores = record(result, self.stresses)
        return replace(scores, view=class_view(result)) if self.has_view else scores, result


def holdout_runs(
    methods: Mapping[str, Method],
    recordings: Iterable[Recording],
    *,
    protocol: Protocol | None,
    seed: int,
    repeats: int,
    devices: int | None,
    channels: Sequence[str] | None,
    folder: str | PathLike[str] | None,
    stresses: Sequence[Stress] = (),
    views: bool = False,
) -> list[HoldoutRun]:
    """The runs of `jb.compare`, seed by seed, so that methods with the same features follow each other."""
    seeds, recordings = seeds_from(seed, repeats), as_recordings(recordings)
    check_protocol(protocol)
    conditions: Sequence[str | None] = [None]
    if protocol == "condition":
        conditions, recordings = conditions_of(recordings), in_every_condition(recordings)

    shares = next(iter(methods.values())).recipe.shares
    prepared, hops = {}, dict[int, int]()  # Methods with one window length answer for the same windows.
    for row, method in methods.items():
        method = replace(method, recipe=replace(method.recipe, shares=shares)).adapted_to(recordings)
        conformed, hop = prepare(method, recordings, channels and channels[: method.channel_count])
        prepared[row] = method, conformed, hops.setdefault(method.window, hop)
    _check_sensors(stresses, recordings)

    runs: list[HoldoutRun] = []
    devices = devices_for_each(devices, len(seeds) * len(conditions) * len(prepared), folder)
    for each in seeds:
        for condition in conditions:
            for row, (method, conformed, hop) in prepared.items():
                sets = divide(method, conformed, hop, protocol=protocol, condition=condition, seed=each)
                protocol = cast(Protocol, sets.protocol)  # The first method's default serves them all.
                read = conformed[0].channels
                run = HoldoutRun(
                    label=run_label(row, each, condition),
                    training=Training(method, sets.train, sets.validation, each, devices),
                    row=row,
                    sets=sets,
                    stresses=[s for s in stresses if not isinstance(s, SensorFailure) or s.channel in read],
                    has_view=views and len(runs) < len(prepared) and method.target == "class",
                )
                runs.append(run)
    return runs


def summaries(runs: Sequence[HoldoutRun], records: Sequence[Record]) -> dict[str, Summary]:
    """Each row's summary of its runs."""
    stresses = {run.row: run.stresses for run in runs}
    return {
        row: summarise([record for run, record in zip(runs, records, strict=True) if run.row == row], own)
        for row, own in stresses.items()
    }


def _check_sensors(stresses: Sequence[Stress], recordings: Sequence[Recording]) -> None:
    known = list(dict.fromkeys(name for recording in recordings for name in recording.channels))
    for stress in stresses:
        if isinstance(stress, SensorFailure) and stress.channel not in known:
            raise ArgumentError(
                f"a failed sensor must be a channel, such as {known[:9]}, got {stress.channel!r}"
            )
