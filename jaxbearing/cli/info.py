"""`jaxbearing info`: what a file holds."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxbearing.cli.errors import for_each_file
from jaxbearing.cli.options import channel_option, files_argument
from jaxbearing.cli.parsing import option
from jaxbearing.cli.reading import ReadOptions
from jaxbearing.data.readers.stored import blocks
from jaxbearing.data.recording import Recording
from jaxbearing.errors import printable
from jaxbearing.report.table import Table


@dataclass(frozen=True, kw_only=True)
class Info(ReadOptions):
    """Show the channels and the sample rate of files."""

    files: Sequence[Path] = files_argument()
    json: bool = option("Print one JSON object per file.", False, action="store_true")
    channel: Sequence[str] = channel_option("Show only this channel. Repeat it for several.")

    def run(self) -> None:
        for_each_file(self.files, self._show)

    def _show(self, path: Path) -> None:
        summary = summarise(self.read(path, self.channel))
        print(json.dumps(summary) if self.json else describe(summary))


@dataclass
class Level:
    """The mean and the standard deviation of samples that arrive in blocks. No square can overflow."""

    count: int = 0
    mean: float = 0.0
    std: float = 0.0

    def add(self, samples: np.ndarray) -> None:
        peak = float(np.abs(samples).max()) or 1.0
        scaled = np.divide(samples, peak, dtype=np.float64)
        mean, std = peak * float(scaled.mean()), peak * float(scaled.std())
        self.count += len(samples)
        new = len(samples) / self.count
        old = 1 - new
        shift = math.sqrt(old * new) * mean - math.sqrt(old * new) * self.mean
        self.std = math.hypot(math.sqrt(old) * self.std, math.sqrt(new) * std, shift)
        self.mean = old * self.mean + new * mean

    def facts(self) -> dict[str, float]:
        return {
            "samples": self.count,
            "rms": math.hypot(self.mean, self.std),
            "mean": self.mean,
            "std": self.std,
        }


def summarise(recording: Recording) -> dict[str, Any]:
    levels = {name: Level() for name in recording.channels}
    for rows in blocks(max(map(len, recording.channels.values()))):
        for name, samples in recording.channels.items():
            if rows.start < len(samples):
                levels[name].add(samples[rows])
    return {
        "file": recording.source,
        "sample_rate": recording.sample_rate,
        "rpm": recording.rpm,
        "channels": {name: level.facts() for name, level in levels.items()},
    }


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
