"""The spectrum of a stretch of signal and its envelope spectra in a bank of bands, over their noise floors.

Over its floor, the power of noise is exponential with mean 1, whatever its level, colour and unit.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

FINE = 2  # points of a spectrum per Fourier bin
POINTS_PER_LINE = 1.5 * FINE  # a line's total power over its peak, with a Hann taper
BANDS_PER_WIDTH = 7  # the lowest ones, so that narrow bands are tried at low frequencies only
ROUNDING = 1e-5  # of the deviation: more than floating point rounds by


@dataclass(frozen=True)
class Spectra:
    """Powers over the noise floor, on one grid of frequencies from 0 Hz.

    Attributes:
        bin: The resolution in Hz, one over the duration.
        direct: Of the signal itself, `[point]`.
        envelopes: `[view, point]`. A view is one band, with its tones cut down or kept.
        floors: `[view, point]`. Times `envelopes`, it gives the squared depth of modulation.
        bands: (low, high) in Hz, `[view, 2]`.
        tonal: Which views keep their tones. Only they show impacts that have no jitter at all.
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


def spectra_of(x: np.ndarray, sample_rate: float, *, shaft: float, fastest: float) -> Spectra:
    """The spectra of a signal that is not constant, for fault frequencies up to `fastest` Hz."""
    x = x[: _fast_length(len(x))].astype(np.float64)
    x /= np.abs(x).max() or 1
    x -= x.mean()
    # Rounding noise follows the rhythm of the signal's tones, so cover it with noise that has none.
    x += np.random.default_rng(0).normal(0, max(ROUNDING * (x.std() or 1), quantum(x) / 2), len(x))
    step = sample_rate / len(x)
    top = int(min(6 * fastest, sample_rate / 2) / step)
    span = max(64, round(shaft / step))
    fine = np.fft.rfft(x * _hann(len(x)), FINE * len(x))
    white = (fine[::FINE] / np.sqrt(_floor(np.abs(fine[::FINE]) ** 2, 2 * span))).astype(np.complex64)

    views = []
    for low, high in _bands(len(white), 4 * fastest / step):
        # Two tones beat. Cut down to this power, a pair stays in the noise.
        limit = np.sqrt(high - low) / 4
        envelope = _compressed(_squared_envelope(_limited(white[low:high], limit), top))
        views.append((_power(envelope, top), (low, high), False))
        # Ringing lies far above the impacts' rate, and other machines' harmonics seldom do.
        ringing = white[max(low, top) : high]
        if np.count_nonzero(np.abs(ringing) ** 2 > 2 * limit) >= 4:
            # With no logarithm, a beat has no harmonics.
            envelope = _squared_envelope(_limited(ringing, len(ringing)), top)
            views.append((_power(envelope / (2 * envelope.mean()), top), (max(low, top), high), True))
    powers, bands, tonal = map(np.array, zip(*views, strict=True))
    floors = np.array([_floor(power, FINE * span) for power in powers])
    direct = np.abs(fine[: FINE * top]) ** 2
    direct, envelopes = direct / _floor(direct, FINE * 32), powers / floors
    direct[-1] = envelopes[:, -1] = 0
    return Spectra(step, direct, envelopes, floors, bands * step, tonal)


def quantum(x: np.ndarray) -> float:
    """The smallest step between the signal's values: a converter's last bit."""
    levels = np.unique(x).astype(np.float64)
    return float(np.diff(levels).min()) if len(levels) > 1 else 0.0


def _limited(spectrum: np.ndarray, power: float) -> np.ndarray:
    return spectrum / np.sqrt(np.maximum(1, np.abs(spectrum) ** 2 / float(power)))


def _squared_envelope(band: np.ndarray, top: int) -> np.ndarray:
    """Of the bins of a tapered signal, with the taper undone.

    Smoothing it above bin `top` makes an impact fill the same share of a turn at any speed and sample rate.
    """
    length, kept = _fast_length(len(band) * 9 // 4), _fast_length(5 * top // 2)
    spectrum = np.fft.rfft(np.abs(np.fft.ifft(band, length)) ** 2)[:kept]
    smooth = np.fft.irfft(spectrum * np.exp(-((np.arange(len(spectrum)) / top) ** 2) / 2), 2 * kept)
    return np.maximum(smooth, 0) / (_hann(2 * kept) ** 2 + 1e-3)


def _compressed(power: np.ndarray) -> np.ndarray:
    """The logarithm keeps a few loud knocks from drowning many faint impacts."""
    return np.log1p(power / np.median(power[::3]))


def _power(envelope: np.ndarray, top: int) -> np.ndarray:
    """The squared amplitude of each sine in the envelope."""
    taper = _hann(len(envelope))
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


def _floor(power: np.ndarray, span: int) -> np.ndarray:
    """The mean power of the noise, from the medians of half-overlapping blocks, which lines hardly move."""
    span = min(span, len(power))
    blocks = np.lib.stride_tricks.sliding_window_view(power, span)[:: span // 2]
    centres = span // 2 * (np.arange(len(blocks)) + 1)
    medians = np.sort(blocks, axis=1)[:, span // 2] / np.log(2)
    return np.exp(np.interp(np.arange(len(power)), centres, np.log(medians)))


@lru_cache(maxsize=2)  # every band asks for the same one
def _hann(length: int) -> np.ndarray:
    return np.sin(np.pi / length * np.arange(length, dtype=np.float64)) ** 2


def _fast_length(length: int) -> int:
    """At most 6% shorter, and with no prime factor above 31."""
    shift = max(0, int(length).bit_length() - 5)
    return int(length) >> shift << shift
