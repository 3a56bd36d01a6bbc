"""Harder test sets: added noise, and a sensor that has failed. Training never sees these signals."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from jaxbearing.data.recording import LazyChannels, Recording
from jaxbearing.data.windows import Windows
from jaxbearing.errors import require

SWAMPING_DB = -20.0


@dataclass(frozen=True)
class Noise:
    """Gaussian noise, drawn apart for each channel.

    Attributes:
        db: 10 log10 of a recording's variance over the noise's, per channel and over the whole band.
        colour: Pink noise has a power density that falls as 1 / f.
    """

    db: float
    colour: Literal["white", "pink"] = "white"

    def __post_init__(self) -> None:
        require(math.isfinite(self.db), "db", self.db, "a finite number")
        require(self.colour in ("white", "pink"), "colour", self.colour, "'white' or 'pink'")

    @property
    def name(self) -> str:
        return f"{self.colour} noise at {self.db:g} dB"

    def corrupt(self, channel: str, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal(len(samples))
        if self.colour == "pink":
            spectrum = np.fft.rfft(noise)
            # Flat below a thousandth of the band, or most of the power would be drift that centring removes.
            bins = np.maximum(np.arange(len(spectrum)), len(spectrum) / 1000)
            noise = np.fft.irfft(spectrum / np.sqrt(bins), len(samples))
        return samples + noise * (samples.std(dtype=np.float64) / noise.std() * 10 ** (-self.db / 20))


@dataclass(frozen=True)
class SensorFailure:
    """A `dead` channel reads zero. A `swamped` one has white noise of 100 times its power added."""

    channel: str
    kind: Literal["dead", "swamped"] = "dead"

    def __post_init__(self) -> None:
        require(self.kind in ("dead", "swamped"), "kind", self.kind, "'dead' or 'swamped'")

    @property
    def name(self) -> str:
        return f"{self.channel} {self.kind}"

    def corrupt(self, channel: str, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if channel != self.channel:
            return samples
        return (
            np.zeros_like(samples)
            if self.kind == "dead"
            else Noise(SWAMPING_DB).corrupt(channel, samples, rng)
        )


Stress = Noise | SensorFailure


def stressed(windows: Windows, stress: Stress, seed: int) -> Windows:
    """The same windows of corrupted recordings. Every method gets the same noise on a channel."""

    def load(index: int, recording: Recording) -> dict[str, np.ndarray]:
        return {
            name: stress.corrupt(
                name, samples, np.random.default_rng((seed, index, zlib.crc32(name.encode())))
            )
            for name, samples in recording.channels.items()
        }

    recordings = [
        replace(recording, channels=LazyChannels(list(recording.channels), partial(load, index, recording)))
        for index, recording in enumerate(windows.recordings)
    ]
    return replace(windows, recordings=recordings)
