"""`jb.compare`: several methods in one table."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from typing import Any

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol
from jaxbearing.evaluation.runs import Runs
from jaxbearing.evaluation.stress import Noise, SensorFailure, Stress
from jaxbearing.evaluation.summary import summarise
from jaxbearing.method import Method, require
from jaxbearing.report import formats, study_tables
from jaxbearing.training.loop import Progress, with_epochs
from jaxbearing.training.workspace import workspace


@dataclass(frozen=True)
class Comparison:
    """Print it for the table. `rows` has each method's scores by name, in the layout of `metrics.json`."""

    rows: dict[str, dict[str, Any]]

    def __str__(self) -> str:
        shown = [formats.as_text(table) for table in study_tables.comparison_tables(self.rows)]
        return "\n\n".join([*shown, "\n".join(study_tables.comparison_notes(self.rows))])

    def to_csv(self) -> str:
        return formats.as_csv(study_tables.numbers(self.rows))

    def to_latex(self) -> str:
        return "\n".join(map(formats.as_latex, study_tables.comparison_tables(self.rows)))


def compare(
    methods: Iterable[Method] | Mapping[str, Method],
    recordings: Iterable[Recording],
    *,
    protocol: Protocol | None = None,
    repeats: int = 1,
    seed: int = 0,
    epochs: int | None = None,
    stresses: Sequence[Stress] = (),
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    folder: str | PathLike | None = None,
    progress: Progress | None = None,
    views: bool = False,
) -> Comparison:
    """Train and score each method on the same splits, in the shares of the first one's recipe.

    Args:
        methods: With the names of their rows, or else each under its own name.
        protocol: By default the strictest that the data allows. `condition` trains on each one in turn.
        repeats: Seeds, counting up from `seed`.
        stresses: `jb.Noise` and `jb.SensorFailure` values. The test side is scored again under each.
        channels: Each method reads the first ones, as many as it can.
        folder: Keeps each finished run. One of the same data, settings and code is not made again.
        views: Give each row a `view` of its first run, with the confusion matrix and a t-SNE map.
    """
    named = dict(methods) if isinstance(methods, Mapping) else _named(methods)
    require(bool(named), "methods", methods, "one or more Method values")
    known = all(isinstance(stress, Noise | SensorFailure) for stress in stresses)
    require(known, "stresses", stresses, "jb.Noise or jb.SensorFailure values")
    runs = Runs(
        methods={name: with_epochs(method, epochs) for name, method in named.items()},
        recordings=list(recordings),
        protocol=protocol,
        seed=seed,
        repeats=repeats,
        stresses=tuple(stresses),
        devices=devices,
        channels=[channels] if isinstance(channels, str) else channels,
        views=views,
    )
    with nullcontext() if folder is None else workspace(folder, {"holds": "finished runs"}, []) as kept:
        return Comparison({name: summarise(each) for name, each in runs.records(kept, progress).items()})


def _named(methods: Iterable[Method]) -> dict[str, Method]:
    require(isinstance(methods, Iterable), "methods", methods, "a list or dict of Method values")
    named: dict[str, Method] = {}
    for method in methods:
        name = with_epochs(method, None).name
        name = type(method).__name__ if name == Method.name else name
        named[f"{name} ({len(named) + 1})" if name in named else name] = method
    return named
