"""`jaxbearing predict`: a trained model's label for raw files, as a whole and over time."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxbearing.cli.errors import for_each_file
from jaxbearing.cli.options import channel_option, files_argument, model_argument
from jaxbearing.cli.parsing import option
from jaxbearing.cli.physics import PhysicsOptions
from jaxbearing.cli.reading import ReadOptions
from jaxbearing.cli.train import require_physics
from jaxbearing.data.recording import Recording
from jaxbearing.errors import DataError, printable

if TYPE_CHECKING:
    from jaxbearing.inference.model import Model
    from jaxbearing.inference.prediction import Answer, Prediction

SHOWN_PERIODS = 20


@dataclass(frozen=True, kw_only=True)
class Predict(ReadOptions, PhysicsOptions):
    """Label files with a trained model, as a whole and over time."""

    model: Path = model_argument()
    files: Sequence[Path] = files_argument()
    json: bool = option("Print one JSON object per file.", False, action="store_true")
    channel: Sequence[str] = channel_option(
        "Where the names differ: the file's channels that stand for the model's, in its order."
    )

    def run(self) -> None:
        model = open_model(self.model)
        if model.simulated:
            print("note: this model was trained on simulated data", file=sys.stderr)
        if not model.familiarity:
            print(
                "note: this model is from an earlier release and cannot flag an unfamiliar signal, so any "
                "signal gets one of its classes; train it again",
                file=sys.stderr,
            )

        def label(path: Path) -> None:
            recording = self.applied_to(self.read(path, self.channel, prefer=model.channels))
            require_physics(model.method, recording)
            if self.channel:
                recording = _standing_for(model.channels, recording)
            prediction = model.predict(recording, refuse_silence=False)
            line = json.dumps(_summary(path, model, prediction)) if self.json else _describe(path, prediction)
            print(line, flush=True)

        for_each_file(self.files, label)


def open_model(folder: Path) -> "Model":
    from jaxbearing.cli.process import set_up
    from jaxbearing.inference.loading import load_model

    set_up()
    return load_model(folder / "model" if (folder / "model" / "model.json").exists() else folder)


def _standing_for(wanted: Sequence[str], recording: Recording) -> Recording:
    """The channels that the user picked, under the model's names."""
    picked = list(recording.channels)
    if set(wanted) <= set(picked):
        return recording
    crossed = any(name in wanted and name != own for name, own in zip(picked, wanted, strict=False))
    if len(picked) != len(wanted) or crossed:
        raise DataError(
            f"{recording.name}: the model reads {list(wanted)}, and --channel gives {picked}; "
            "name one channel for each, in that order"
        )
    return replace(recording, channels=dict(zip(wanted, recording.channels.values(), strict=True)))


def _summary(path: Path, model: "Model", prediction: "Prediction") -> dict[str, Any]:
    return {
        "file": str(path),
        "label": prediction.label,
        "probabilities": prediction.probabilities,
        "unfamiliar": prediction.unfamiliar,
        "failed_sensors": prediction.failed_sensors,
        "unfamiliar_share": float(1 - prediction.window_familiar.mean()) if model.familiarity else None,
        "timeline": [asdict(period) for period in prediction.timeline],
    }


def _verdict(answer: "Answer") -> str:
    if answer.unfamiliar:
        return f"{answer.label}, since {answer.unfamiliar}"
    ranked = sorted(answer.probabilities.items(), key=lambda item: -item[1])
    shares = ", ".join(f"{name} {share:.0%}" for name, share in ranked[:3])
    failures = "".join(f"; the sensor {name} is dead or swamped" for name in answer.failed_sensors)
    return printable(f"{answer.label} ({shares}){failures}")


def _describe(path: Path, prediction: "Prediction") -> str:
    periods = prediction.timeline if len(prediction.timeline) > 1 else []
    lines = [f"{printable(str(path))}: {_verdict(prediction)}"]
    lines += [f"  {p.start:7.1f} to {p.end:7.1f} s  {_verdict(p)}" for p in periods[:SHOWN_PERIODS]]
    if periods[SHOWN_PERIODS:]:
        lines.append(f"  and {len(periods) - SHOWN_PERIODS} more periods, which --json lists")
    return "\n".join(lines)
