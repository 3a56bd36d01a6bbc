"""`jaxbearing info`: what a file holds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tyro

from jaxbearing.cli.errors import for_each_file, printable
from jaxbearing.data.readers import pick_channels, read
from jaxbearing.data.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Info:
    """Show the channels and the sample rate of files."""

    files: tyro.conf.Positional[tuple[Path, ...]]
    """CSV or other text, MAT, WAV, FLAC, NPY, NPZ or TDMS."""
    json: bool = False
    """Print one JSON object per file."""
    sample_rate: float | None = None
    """In Hz, for files that do not give it."""
    channel: tyro.conf.UseAppendAction[list[str]]
    """Show only this channel. Repeat it for several."""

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
    width = max(len("channel"), *(len(printable(name)) for name in channels))
    lines = [
        f"{printable(summary['file'])}: {facts}" + (f", {rpm:g} rpm" if rpm else ""),
        f"  {'channel':{width}} {'samples':>10} {'rms':>11} {'mean':>11} {'std':>11}",
    ]
    for name, channel in channels.items():
        levels = " ".join(f"{channel[key]:11.5g}" for key in ("rms", "mean", "std"))
        lines.append(f"  {printable(name):{width}} {channel['samples']:10} {levels}")
    return "\n".join(lines)
