"""`jaxbearing train`: a model, its score and a report from your own labelled files."""

import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxbearing import methods
from jaxbearing.cli.command import running
from jaxbearing.cli.options import PROTOCOLS, ClusterOptions, channel_option, sample_rate_option, set_option
from jaxbearing.cli.parsing import option, positional
from jaxbearing.cli.physics import PhysicsOptions
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError

if TYPE_CHECKING:
    from jaxbearing.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class Train(PhysicsOptions, ClusterOptions):
    """Train on your own labelled files, and score on a part that is held out."""

    source: Path = positional(
        "A folder with one sub-folder per class, or a CSV manifest.", "FOLDER_OR_MANIFEST", type=Path
    )
    out: Path = option(
        "A new folder for metrics.json, report.html and model/, or a stopped run's to go on with.",
        MISSING,
        type=Path,
        metavar="FOLDER",
    )
    method: str = option(
        "Such as mffd (the default), mtsf-fm, wdcnn, or envelope, which carries over to other bearings best.",
        "mffd",
    )
    set: Sequence[str] = set_option()
    sample_rate: float | None = sample_rate_option()
    channel: Sequence[str] = channel_option(
        "A channel to read; repeat it for several, in order. By default the first ones."
    )
    protocol: str | None = option(
        "What is held out. By default the strictest that the data allows.", choices=PROTOCOLS
    )

    def run(self) -> None:
        from jaxbearing.methods.changes import with_settings
        from jaxbearing.runs.experiment import run_experiment

        method = with_settings(method_named(self.method), self.set)
        with running(self) as setup:
            recordings = [*map(self.applied_to, setup.load_recordings())]
            for recording in recordings:
                require_physics(method, recording)
            print(run_experiment(method, recordings, setup))


def require_physics(method: "Method", recording: Recording) -> None:
    facts = {"--rpm": recording.rpm, "--bearing or --geometry": recording.geometry}
    if lacking := [option for option, fact in facts.items() if method.needs_physics and fact is None]:
        raise DataError(f"{recording.name}: the {method.name} method needs {' and '.join(lacking)}")


def method_named(name: str) -> "Method":
    """A built-in method that can be saved. Case and punctuation do not count, so `mtsf-fm` is `MTSFFM`."""
    from jaxbearing.methods.base import ScikitMethod

    def can_be_saved(kind: str) -> bool:
        return not issubclass(getattr(methods, kind), ScikitMethod)

    kinds = {kind.lower(): kind for kind in methods.__all__}  # type: ignore[attr-defined]
    kind = kinds.get(re.sub(r"[-_ ]", "", name.lower()))
    if kind is None or not can_be_saved(kind):
        choices = ", ".join(key for key, other in kinds.items() if can_be_saved(other))
        raise ArgumentError(f"--method must be one that makes a model ({choices}), got {name!r}")
    return getattr(methods, kind)()
