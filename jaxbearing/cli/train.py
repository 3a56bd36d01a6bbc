"""`jaxbearing train`: a model, its score and a report from your own labelled files."""

import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from jaxbearing import methods
from jaxbearing.cli.options import Cluster, ClusterOptions, ExperimentOptions
from jaxbearing.cli.physics import PhysicsOptions
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError

if TYPE_CHECKING:
    from jaxbearing.method import Method


@dataclass(frozen=True, kw_only=True)
class Train(PhysicsOptions):
    """Train on your own labelled files, and score on a part that is held out."""

    source: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="FOLDER_OR_MANIFEST")]
    """A folder with one sub-folder per class, or a CSV manifest."""
    out: Path
    """A new folder for metrics.json, report.html and model/, or a stopped run's to go on with."""
    method: str = "mffd"
    """Such as mffd, mtsf-fm, wdcnn, or envelope, which carries over to other bearings best."""
    epochs: int | None = None
    """By default the method's."""
    sample_rate: float | None = None
    """In Hz, for files that do not give it."""
    channel: tyro.conf.UseAppendAction[list[str]]
    """A channel to read; repeat it for several, in order. By default the first ones."""
    protocol: Literal["bearing", "condition", "recording", "time"] | None = None
    """What is held out. By default the strictest that the data allows."""
    seed: int = 0
    """Draws the split, the weights and the order of the windows."""
    devices: int | None = None
    """How many to train on. By default every GPU."""
    precision: Literal["float32", "bfloat16"] | None = None
    """Of the network's products in training. By default float32."""
    cluster: ClusterOptions = field(default_factory=Cluster)

    def run(self) -> None:
        from jaxbearing.cli.experiment import run
        from jaxbearing.cli.selection import recordings_for

        method = method_named(self.method)
        shared: dict[str, Any] = {
            f.name: getattr(self, f.name) for f in fields(ExperimentOptions) if hasattr(self, f.name)
        }
        options = replace(ExperimentOptions(**shared), channel=tuple(self.channel))

        def load() -> list[Recording]:
            recordings = [*map(self.applied_to, recordings_for(options))]
            for recording in recordings:
                require_physics(method, recording)
            return recordings

        run(method, options, load=load)


def require_physics(method: "Method", recording: Recording) -> None:
    facts = {"--rpm": recording.rpm, "--bearing or --geometry": recording.geometry}
    if lacking := [option for option, fact in facts.items() if method.needs_physics and fact is None]:
        raise DataError(f"{recording.name}: the {method.name} method needs {' and '.join(lacking)}")


def method_named(name: str) -> "Method":
    """A built-in method that can be saved. Case and punctuation do not count, so `mtsf-fm` is `MTSFFM`."""
    from jaxbearing.method import ScikitMethod

    def can_be_saved(kind: str) -> bool:
        return not issubclass(getattr(methods, kind), ScikitMethod)

    kinds = {kind.lower(): kind for kind in methods.__all__}  # type: ignore[attr-defined]
    kind = kinds.get(re.sub(r"[-_ ]", "", name.lower()))
    if kind is None or not can_be_saved(kind):
        choices = ", ".join(key for key, other in kinds.items() if can_be_saved(other))
        raise ArgumentError(f"--method must be one that makes a model ({choices}), got {name!r}")
    return getattr(methods, kind)()
