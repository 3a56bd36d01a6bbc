"""The spectrum of a stretch of signal and its envelope spectra in a bank of bands, over their noise floors.

Over its floor, the power of noise is exponential with mean 1, whatever its level, colour and unit.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

FINE = 2  # points of a spectrum per Fourier bin
POINTS_PER_LINE = 1.5 * FINE  # a line's total power over its peak, with a Hann taper
LOBE = 1.5  # bins to each side of a line that belong to it
VISIBLE = 8.0  # power over the floor, 9 dB: noise reaches it in one bin of 3,000
CLEAR = 15.0  # noise reaches it in one bin of three million
LOUD = 100.0
BANDS_PER_WIDTH = 7  # the lowest ones, so that narrow bands are tried at low frequencies only
ROUNDING = 1e-5  # of the deviation: more than floating point rounds by
IMPACT_HZ = 1000.0  # An impact rings for about a millisecond, however slowly the shaft turns.
HELD_SAMPLES = 3  # of the envelope, which is as long as an impact at a usual speed fills


@dataclass(frozen=True)
class Envelopes:
    """A stretch of signal and its envelopes, at a low sample rate. Each spans the whole stretch.

    Attributes:
        duration: In seconds.
        top: How many Fourier bins of each are of use.
        direct: The signal's own low frequencies.
        views: A view is the envelope of one band, with its tones cut down or kept.
        bands: (low, high) in Hz, `[view, 2]`.
        tonal: Which views keep their tones. Only they show impacts that have no jitter at all.
    """

    duration: float
    top: int
    direct: np.ndarray
    views: np.ndarray
    bands: np.ndarray
    tonal: np.ndarray

    def in_angle(self, turns: np.ndarray) -> "Envelopes":
        """As if the shaft had kept its mean speed. `turns` is its angle at even times from start to end.

        The envelopes are resampled, and not the signal, since a housing's resonances do not follow the shaft.
        """
        steps = np.diff(turns)
        samples = self.views.shape[1]
        length = _fast_length(int(samples * min(4, steps.mean() / steps.min()) * 1.07))
        even = np.linspace(turns[0], turns[-1], length, endpoint=False)
        at = np.interp(even, turns, np.linspace(0, samples, len(turns)))
        direct, *views = (np.interp(at, np.arange(samples), row) for row in (self.direct, *self.views))
        return replace(self, direct=direct, views=np.array(views, np.float32))


@dataclass(frozen=True)
class Spectra:
    """Powers over the noise floor, on one grid of frequencies from 0 Hz.

    Attributes:
        bin: The resolution in Hz, one over the duration.
        direct: Of the signal itself, `[point]`.
        envelopes: `[view, point]`.
        floors: `[view, point]`. Times `envelopes`, it gives the squared depth of modulation.
        bands: As in `Envelopes`.
        tonal: Likewise.
    """

    bin: float
    direct: np.ndarray
    envelopes: np.ndarray
    floors: np.ndarray
    bands: np.ndarray
    tonal: np.ndarray

    @property
    def hz(self) -> np.ndarray:
        return np.arange(len(self.direct)) * (self.bin / FINE)

    def index(self, hz: np.ndarray | float) -> np.ndarray:
        """The nearest points. The last one stands for all that lies beyond, and holds no power."""
        return np.rint(np.multiply(hz, FINE / self.bin)).astype(int).clip(0, len(self.direct) - 1)

    def near(self, lines: np.ndarray, spread: float) -> np.ndarray:
        """Which points cannot be told from one of the lines, which may spread by a share of their Hz."""
        reach = np.maximum(LOBE * self.bin, spread * lines)
        edges = np.bincount(self.index(lines - reach), minlength=len(self.direct) + 1)
        edges -= np.bincount(self.index(lines + reach) + 1, minlength=len(edges))
        return np.cumsum(edges)[:-1] > 0


def demodulate(x: np.ndarray, sample_rate: float, *, shaft: float, fastest: float) -> Envelopes:
    """The envelopes of a signal that is not constant, for fault frequencies up to `fastest` Hz.

    Up to 6% of the signal's end is left out, for a length that transforms quickly.
    """
    x = x[: _fast_length(len(x))].astype(np.float64)
    x /= np.abs(x).max() or 1
    x -= x.mean()
    # Rounding noise follows the rhythm of the signal's tones, so cover it with noise that has none.
    x += np.random.default_rng(0).normal(0, max(ROUNDING * (x.std() or 1), quantum(x) / 2), len(x))
    step = sample_rate / len(x)
    top = int(min(6 * fastest, sample_rate / 2) / step)
    spectrum = np.fft.rfft(x * hann(len(x)))
    floor = noise_floor(np.abs(spectrum) ** 2, 2 * max(64, round(shaft / step)))
    white = (spectrum / np.sqrt(floor)).astype(np.complex64)
    length, hold = 2 * _fast_length(5 * top // 2), int(IMPACT_HZ / (top * step))

    views = []
    for low, high in _bands(len(white), 4 * fastest / step):
        # Two tones beat. Cut down to this power, a pair stays in the noise.
        limit = np.sqrt(high - low) / 4
        envelope = _squared_envelope(_limited(white[low:high], limit), top, length, hold)
        views.append((_compressed(envelope), (low, high), False))
        # Ringing lies far above the impacts' rate, and other machines' harmonics seldom do.
        ringing = white[max(low, top) : high]
        if np.count_nonzero(np.abs(ringing) ** 2 > 2 * limit) >= 4:
            # With no logarithm, a beat has no harmonics.
            envelope = _squared_envelope(_limited(ringing, len(ringing)), top, length, 1)
            views.append((envelope / (2 * envelope.mean()), (max(low, top), high), True))
    rows, bands, tonal = map(np.array, zip(*views, strict=True))
    direct = np.fft.irfft(spectrum[:top], length) / (hann(length) + 1e-3)
    return Envelopes(1 / step, top, direct, rows.astype(np.float32), bands * step, tonal)


def spectra_of(envelopes: Envelopes, shaft: float) -> Spectra:
    step = 1 / envelopes.duration
    powers = np.array([_power(view, envelopes.top) for view in envelopes.views])
    floors = np.array([noise_floor(power, FINE * max(64, round(shaft / step))) for power in powers])
    direct = _power(envelopes.direct, envelopes.top)
    direct, heights = direct / noise_floor(direct, FINE * 32), powers / floors
    direct[-1] = heights[:, -1] = 0
    return Spectra(step, direct, heights, floors, envelopes.bands, envelopes.tonal)


def vertex(left: np.ndarray, middle: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Where the parabola through three evenly spaced values peaks, in steps from the middle one."""
    return ((right - left) / (2 * np.maximum(2 * middle - left - right, 1e-30))).clip(-1, 1)


def pooled(fundamentals: np.ndarray, harmonics: np.ndarray, powers: np.ndarray) -> tuple[Any, Any]:
    """One estimate of a fundamental from those of its harmonics, along the first axis, and its error in bins.

    The higher and the stronger a line, the more exactly it gives the frequency.
    """
    weights = harmonics**2 * np.clip(powers, 1e-9, 10 * LOUD)
    return np.average(fundamentals, axis=0, weights=weights), 2 / np.sqrt(weights.sum(axis=0))


def weight_of(power: np.ndarray) -> np.ndarray:
    """How much a line counts for: 1 at 8 dB over the floor, 3 at 19 dB, and 6 at 32 dB.

    So several lines count for more than one loud one, which may be another machine's.
    """
    return np.log1p(power / 4)


def quantum(x: np.ndarray) -> float:
    """The smallest step between the signal's values: a converter's last bit."""
    levels = np.unique(x).astype(np.float64)
    return float(np.diff(levels).min()) if len(levels) > 1 else 0.0


def _limited(spectrum: np.ndarray, power: float) -> np.ndarray:
    return spectrum / np.sqrt(np.maximum(1, np.abs(spectrum) ** 2 / float(power)))


def _squared_envelope(band: np.ndarray, top: int, length: int, hold: int) -> np.ndarray:
    """Of the bins of a tapered signal, with the taper undone, smoothed above bin `top`.

    Smoothing would dilute a slow shaft's brief impacts. So there the envelope is made `hold` times finer, and
    its peaks are held, which makes an impact fill the same share of a turn at any speed.
    """
    hold = min(hold, len(band) // top)
    hold = hold if hold >= HELD_SAMPLES else 1
    spectrum = np.fft.rfft(np.abs(np.fft.ifft(band, _fast_length(len(band) * 9 // 4))) ** 2)
    spectrum = spectrum[: hold * length // 2]
    spectrum *= np.exp(-((np.arange(len(spectrum), dtype=np.float32) / (hold * top)) ** 2) / 2)
    smooth = np.fft.irfft(spectrum, hold * length)
    if hold > 1:
        peaks = smooth.reshape(length, hold).max(axis=1)
        smooth = np.max([np.roll(peaks, shift) for shift in range(HELD_SAMPLES)], axis=0)
    return np.maximum(smooth, 0) / (hann(length) ** 2 + 1e-3)


def _compressed(power: np.ndarray) -> np.ndarray:
    """The logarithm keeps a few loud knocks from drowning many faint impacts."""
    return np.log1p(power / np.median(power[::3]))


def _power(envelope: np.ndarray, top: int) -> np.ndarray:
    """The squared amplitude of each sine in the envelope."""
    taper = hann(len(envelope))
    centred = envelope - envelope @ taper / taper.sum()
    return np.abs(np.fft.rfft(centred * taper, FINE * len(taper))[: FINE * top] * (2 / taper.sum())) ** 2


def _bands(bins: int, narrowest: float) -> np.ndarray:
    """(first, stop) bins of half-overlapping bands: the whole spectrum, its halves, its quarters, ..."""
    levels = max(1, 1 + int(np.log2(bins / narrowest)))
    shares = [
        np.array([k, k + 2]) / 2 ** (level + 1)
        for level in range(levels)
        for k in range(min(2 ** (level + 1) - 1, BANDS_PER_WIDTH))
    ]
    return (bins * np.array(shares)).astype(int)


def noise_floor(power: np.ndarray, span: int) -> np.ndarray:
    """The mean power of the noise, from the medians of half-overlapping blocks, which lines hardly move."""
    span = min(span, len(power))
    blocks = np.lib.stride_tricks.sliding_window_view(power, span)[:: span // 2]
    centres = span // 2 * (np.arange(len(blocks)) + 1)
    medians = np.sort(blocks, axis=1)[:, span // 2] / np.log(2)
    return np.exp(np.interp(np.arange(len(power)), centres, np.log(medians)))


@lru_cache(maxsize=2)  # every band asks for the same one
def hann(length: int) -> np.ndarray:
    return np.sin(np.pi / length * np.arange(length, dtype=np.float64)) ** 2


def _fast_length(length: int) -> int:
    """At most 6% shorter, and with no prime factor above 31."""
    shift = max(0, int(length).bit_length() - 5)
    return int(length) >> shift << shift
