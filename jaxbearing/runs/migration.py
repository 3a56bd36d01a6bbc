"""Finding the finished runs that releases up to 0.3.0 left in a folder.

Those records hold no identity. They are matched by what they say of themselves, which is enough where the
folder's own identity vouches for the data.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET

from jaxbearing.evaluation.results import Record
from jaxbearing.evaluation.unseen_results import MethodScores, SplitRecord
from jaxbearing.methods.base import Method, settings_of
from jaxbearing.runs.holdout import HoldoutRun
from jaxbearing.runs.identity import changes
from jaxbearing.runs.run import Run

Stored = TypeVar("Stored")


def holdout_records(folder: Path) -> Callable[[HoldoutRun], Record | None]:
    """An experiment and a study kept a `Record` for each run."""
    records = list(_read(folder, Record))

    def is_of(run: HoldoutRun, record: Record) -> bool:
        method, first = run.training.method, run.sets.train.sources[0]
        return (
            record.setting.method == method.name
            and _are_of(record.setting.settings, method)
            and (record.setting.protocol, record.run.seed) == (run.sets.protocol, run.training.seed)
            and record.run.trained_on in (UNSET, first.condition)
            and record.run.windows.test == len(run.sets.test)
            and list(record.run.stressed) == [stress.name for stress in run.stresses]
            and (record.view is not UNSET) == run.has_view
        )

    return lambda run: next((record for record in records if is_of(run, record)), None)


def split_records(folder: Path) -> Callable[[Run], SplitRecord | None]:
    """The unseen-bearing study kept each method's scores over all its splits."""
    methods = list(_read(folder, MethodScores))

    def find(run: Run) -> SplitRecord | None:
        for method in (each for each in methods if _are_of(each.settings, run.training.method)):
            for index, scores in enumerate(method.runs):
                if scores.seed == run.training.seed:
                    # The bearings' probabilities are already means over all splits, so they count once.
                    return SplitRecord(
                        scores, [] if index else method.held_out, method.seconds / method.splits
                    )
        return None

    return find


def _are_of(settings: dict[str, Any], method: Method) -> bool:
    return not any(changes(settings, settings_of(method)))


def _read(folder: Path, kind: type[Stored]) -> Iterator[Stored]:
    for path in sorted(folder.glob("*.json")):
        try:
            yield msgspec.convert(json.loads(path.read_bytes()), kind)
        except ValueError:
            continue  # It is a file of another kind, or it is damaged and its run is made again.
