"""Follow a drifting speed from the signal itself: all lines of the envelope move together with the shaft."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxbearing.diagnosis.machine import speeds_in
from jaxbearing.diagnosis.spectra import (
    CLEAR,
    LOUD,
    Envelopes,
    Spectra,
    hann,
    noise_floor,
    spectra_of,
    vertex,
    weight_of,
)

MOST_DRIFT = 0.12  # between any moment and the middle of the stretch
LEAST_DRIFT = 0.004  # Less than this is the slip of the rolling elements, and smears nothing.
FRAME_TURNS = (4, 12)  # an eighth of the stretch, within these limits
HOPS_PER_FRAME = 3
STEP = 0.001  # of the speeds that are tried
STEEPEST = 12  # steps from one frame to the next
LOWEST_ORDER = 1.5  # A frame is too short to place slower lines.
ROUNDS = 3
SHARPER = 1.5  # how much more the lines must stand out, for the drift to be believed


def follow(envelopes: Envelopes, shaft: float) -> tuple[Spectra, np.ndarray | None]:
    """The spectra with the drift taken out, and the shaft's angle at even times, in any unit.

    Where no drift sharpens the lines, these are the plain spectra and None.
    """
    steady = spectra_of(envelopes, shaft)
    speeds = _relative_speeds(envelopes, shaft * envelopes.duration)
    if np.ptp(speeds) < LEAST_DRIFT:
        return steady, None
    turns = np.append(0, np.cumsum(speeds))
    spectra = spectra_of(envelopes.in_angle(turns), shaft)
    # Any track makes some faint line out of noise, but not a loud one.
    is_sharper = _tallest(spectra, shaft) >= max(LOUD, SHARPER * _tallest(steady, shaft))
    # A track that smears the shaft's own lines has followed something else, such as a slipping cage.
    is_the_shafts = is_sharper and _support(spectra, shaft) >= _support(steady, shaft) - 1
    return (spectra, turns) if is_the_shafts else (steady, None)


def has_passing_lines(envelopes: Envelopes, shaft: float) -> bool:
    """Whether most frames of a few turns hold a clear line, as they do even in a run-up."""
    return bool(np.median(_frame_powers(envelopes, shaft * envelopes.duration)[0].max(axis=1)) >= CLEAR)


def _support(spectra: Spectra, shaft: float) -> float:
    return max(
        (each.support for each in speeds_in(spectra, shaft, is_exact=False) if each.is_near), default=0
    )


def _tallest(spectra: Spectra, shaft: float) -> float:
    return float(spectra.envelopes[~spectra.tonal, spectra.index(LOWEST_ORDER * shaft) :].max())


def _relative_speeds(envelopes: Envelopes, turns: float) -> np.ndarray:
    """At even times. Each frame's spectrum is shifted along a logarithmic axis to match the others'."""
    powers, centres, orders = _frame_powers(envelopes, turns)
    grid = np.exp(np.arange(np.log(orders[0]), np.log(orders[-1]), STEP))
    frames = np.array([np.interp(grid, orders, row - row.mean()) for row in weight_of(powers)])
    frames *= np.sqrt(grid)[None]  # A line tells the speed the more exactly, the higher its order.
    reach = round(MOST_DRIFT / STEP)
    size = 2 ** int(frames.shape[1] + 2 * reach).bit_length()
    transformed = np.fft.rfft(frames, size)
    cycles = np.arange(transformed.shape[1])[None] / size
    others = transformed[[len(frames) // 2]]
    for _ in range(ROUNDS):
        matches = np.roll(np.fft.irfft(transformed * others.conj(), size), reach, axis=1)[:, : 2 * reach + 1]
        shifts = _best_path(matches) - reach
        aligned = transformed * np.exp(2j * np.pi * cycles * shifts[:, None])
        others = aligned.sum(axis=0) - aligned
    padded = np.pad(shifts, HOPS_PER_FRAME, "reflect", reflect_type="odd")
    smooth = np.convolve(padded, hann(HOPS_PER_FRAME + 1)[1:] / 2, "same")
    at = np.pad(centres, HOPS_PER_FRAME, "reflect", reflect_type="odd")
    return np.exp(STEP * np.interp(np.linspace(0, 1, 8 * len(frames)), at[1:-1], smooth[1:-1]))


def _frame_powers(envelopes: Envelopes, turns: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The powers over the floor `[frame, point]` of the view with most lines, and both axes.

    The points are given in orders, and the frames' times from 0 to 1.
    """
    samples = envelopes.top  # which keeps the lower half of the useful frequencies
    spectrum = np.fft.rfft(envelopes.views[~envelopes.tonal])[:, : samples // 2]
    length = int(samples * np.clip(turns / 8, *FRAME_TURNS) / turns)
    hop = max(1, length // HOPS_PER_FRAME)
    frames = sliding_window_view(np.fft.irfft(spectrum, samples), length, axis=1)[:, ::hop]
    size = 2 ** (2 * length).bit_length()
    tapered = (frames - frames.mean(axis=2, keepdims=True)) * hann(length).astype(np.float32)[None, None]
    powers = np.abs(np.fft.rfft(tapered, size)) ** 2
    orders = np.fft.rfftfreq(size, turns / samples)
    span = int(3 / orders[1]) + 2
    floors = np.array([noise_floor(np.median(view, axis=0), span) for view in powers], np.float32)
    powers = (powers / floors[:, None])[..., orders >= LOWEST_ORDER]
    richest = (weight_of(powers) ** 3).sum(axis=(1, 2)).argmax()
    centres = (np.arange(frames.shape[1]) * hop + length / 2) / samples
    return powers[richest], centres, orders[orders >= LOWEST_ORDER]


def _best_path(matches: np.ndarray) -> np.ndarray:
    """Viterbi's algorithm: a column for each row, with the best total match and no steep change."""
    totals = [matches[0]]
    for row in matches[1:]:
        reachable = sliding_window_view(np.pad(totals[-1], STEEPEST, "edge"), 2 * STEEPEST + 1)
        totals.append(row + reachable.max(axis=1))
    path = [int(totals[-1].argmax())]
    for total in totals[-2::-1]:
        first = max(0, path[-1] - STEEPEST)
        path.append(first + int(total[first : path[-1] + STEEPEST + 1].argmax()))
    columns = np.clip(path[::-1], 1, matches.shape[1] - 2)
    return columns + vertex(*(matches[np.arange(len(matches)), columns + side] for side in (-1, 0, 1)))
