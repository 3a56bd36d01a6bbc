"""Harder test sets: added noise, and a sensor that has failed. Training never sees these signals."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from jaxbearing.data.recording import LazyChannels, Recording
from jaxbearing.data.windows import Windows, sample_rate_of
from jaxbearing.errors import require

SWAMPING_DB = -20.0
SLOPES = {"pink": 1, "brown": 2, "blue": -1}  # The power density goes as 1 / f^slope.
MAINS_HZ = 50.0
HUM_HARMONICS = (1, 3, 5)
CLICK_SHARE = 0.01  # of the samples

Colour = Literal["white", "pink", "brown", "blue", "hum", "impulsive"]


@dataclass(frozen=True)
class Noise:
    """Noise that is added to a test set, drawn separately for each channel.

    Attributes:
        db: The signal-to-noise ratio: 10 log10 of a channel's variance over the noise's, in the whole band.
        colour: `white`, `pink`, `brown` and `blue` noise are Gaussian, with a power density that is flat or
            goes as 1 / f, 1 / f^2 or f. `hum` is 50 Hz, with a third and a fifth harmonic of a third and a
            fifth of its amplitude. `impulsive` noise is white, and lies in a random 1% of the samples.
    """

    db: float
    colour: Colour = "white"

    def __post_init__(self) -> None:
        require(math.isfinite(self.db), "db", self.db, "a finite number")
        require(self.colour in get_args(Colour), "colour", self.colour, f"one of {get_args(Colour)}")

    @property
    def name(self) -> str:
        return f"{self.colour} noise at {self.db:g} dB"

    def corrupt(self, channel: str, samples: np.ndarray, sample_rate: float, rng: Generator) -> np.ndarray:
        noise = self._draw(len(samples), sample_rate, rng)
        return samples + noise * (samples.std(dtype=np.float64) / noise.std() * 10 ** (-self.db / 20))

    def _draw(self, length: int, sample_rate: float, rng: Generator) -> np.ndarray:
        if self.colour == "hum":
            turns = MAINS_HZ * np.arange(length) / sample_rate
            return np.sum(
                [np.sin(2 * np.pi * (k * turns + rng.uniform())) / k for k in HUM_HARMONICS], axis=0
            )
        white = rng.standard_normal(length)
        if self.colour == "white":
            return white
        if self.colour == "impulsive":
            return white * (rng.permutation(length) < CLICK_SHARE * length)
        spectrum = np.fft.rfft(white)
        # Flat below a thousandth of the band, or most of the power would be drift that centring removes.
        bins = np.maximum(np.arange(len(spectrum)), len(spectrum) / 1000)
        return np.fft.irfft(spectrum / bins ** (SLOPES[self.colour] / 2), length)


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

    def corrupt(self, channel: str, samples: np.ndarray, sample_rate: float, rng: Generator) -> np.ndarray:
        if channel != self.channel:
            return samples
        return (
            np.zeros_like(samples)
            if self.kind == "dead"
            else Noise(SWAMPING_DB).corrupt(channel, samples, sample_rate, rng)
        )


Stress = Noise | SensorFailure


def stressed(windows: Windows, stress: Stress, seed: int) -> Windows:
    """The same windows of corrupted recordings. Every method gets the same noise on a channel."""

    def load(index: int, recording: Recording) -> dict[str, np.ndarray]:
        return {
            name: stress.corrupt(
                name,
                samples,
                sample_rate_of(recording),
                np.random.default_rng((seed, index, zlib.crc32(name.encode()))),
            )
            for name, samples in recording.channels.items()
        }

    recordings = [
        replace(recording, channels=LazyChannels(list(recording.channels), partial(load, index, recording)))
        for index, recording in enumerate(windows.recordings)
    ]
    return replace(windows, recordings=recordings)
