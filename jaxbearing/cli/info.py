"""`jaxbearing info`: what a file holds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.cli.errors import for_each_file
from jaxbearing.cli.options import channel_option, files_argument, sample_rate_option
from jaxbearing.cli.parsing import option
from jaxbearing.data.readers import pick_channels, read
from jaxbearing.data.recording import Recording
from jaxbearing.errors import printable
from jaxbearing.report.table import Table


@dataclass(frozen=True, kw_only=True)
class Info:
    """Show the channels and the sample rate of files."""

    files: Sequence[Path] = files_argument()
    json: bool = option("Print one JSON object per file.", False, action="store_true")
    sample_rate: float | None = sample_rate_option()
    channel: Sequence[str] = channel_option("Show only this channel. Repeat it for several.")

    def run(self) -> None:
        for_each_file(self.files, self._show)

    def _show(self, path: Path) -> None:
        summary = summarise(pick_channels(read(path, sample_rate=self.sample_rate), self.channel))
        print(json.dumps(summary) if self.json else describe(summary))


def summarise(recording: Recording) -> dict[str, Any]:
    channels = {name: _measure(samples) for name, samples in recording.channels.items()}
    return {
        "file": recording.source,
        "sample_rate": recording.sample_rate,
        "rpm": recording.rpm,
        "channels": channels,
    }


def _measure(samples: np.ndarray) -> dict[str, float]:
    peak = float(np.abs(samples).max()) or 1.0
    scaled = np.divide(samples, peak, dtype=np.float64)  # so that no square overflows
    mean, deviation = peak * float(scaled.mean()), peak * float(scaled.std())
    return {"samples": len(samples), "rms": float(np.hypot(mean, deviation)), "mean": mean, "std": deviation}


def describe(summary: dict[str, Any]) -> str:
    rate, rpm, channels = summary["sample_rate"], summary["rpm"], summary["channels"]
    seconds = rate and max(channel["samples"] for channel in channels.values()) / rate
    facts = f"{rate:.10g} Hz, {seconds:.4g} s" if rate else "sample rate not known (give --sample-rate)"
    title = f"{printable(summary['file'])}: {facts}" + (f", {rpm:g} rpm" if rpm else "")
    levels = ("rms", "mean", "std")
    rows = [
        [name, str(each["samples"]), *(f"{each[key]:.5g}" for key in levels)]
        for name, each in channels.items()
    ]
    return f"{title}\n{Table(['channel', 'samples', *levels], rows).text(indent=2)}"
