"""Tells time and index columns from signals, finds gaps in them, and settles the sample rate."""

import numpy as np

from jaxbearing.data.readers.contents import Contents, Rate
from jaxbearing.data.readers.vocabulary import (
    HIGHEST_RATE,
    INDEX,
    LOWEST_RATE,
    SECONDS,
    TIME,
    is_named,
    is_operating,
    split_unit,
)
from jaxbearing.errors import DataError

AGREEMENT = 1e-3
ROUGHEST = 5e-3  # a rate that rounding leaves less sure than this, unless round, can only check another
OTHER_UNITS = (1, 1e3, 1e6, 1e9, 1 / 86400)  # s, ms, us, ns, and the days of spreadsheets
SHORTEST_RAMP = 8  # so many samples of a signal can rise by chance


def is_axis(name: str, values: np.ndarray, *, leading: bool) -> bool:
    """Whether a column is a time or an index: by its name, or because it keeps moving one way."""
    if is_named(name, TIME):
        return True
    if is_operating(name):
        return False
    steps = np.diff(values)
    back, forth = sorted((np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))
    if is_named(name, INDEX) or name == "t" or split_unit(name)[1] in SECONDS:
        return bool(forth > 10 * back)
    if forth < SHORTEST_RAMP or forth < 50 * back:
        return False
    usual = np.median(steps)
    even = usual != 0 and np.mean(np.abs(steps - usual) < 0.1 * abs(usual)) > 0.9
    return bool(even or (leading and values[-1] > values[0]))


def rate_of(name: str, values: np.ndarray, contents: Contents) -> Rate | None:
    """The rate that an axis gives, if any. An axis with a gap is refused."""
    key, unit = split_unit(f"{name} {contents.units.get(name, '')}")
    if unit.endswith("hz"):
        raise DataError(f"column {name!r} is a frequency, so this is a spectrum; export the time waveform")
    if len(values) < 2 or values.min() == values.max():
        return None
    times = values.astype(np.float64)
    if not (TIME.fullmatch(key) or unit) and np.all(times % 1 == 0):
        steps = np.diff(times)
        if np.median(steps) == 1:
            wraps = (steps < 0) & (times[1:] <= 1)
            _refuse_first((steps != 1) & ~wraps, name, times, contents)
            return None
    _check_steps(name, times, resolution := _resolution(times), contents)
    fit = _fit(name, times, resolution.max(), contents)
    if fit is None or (is_named(name, INDEX) and not unit):
        return None
    step, rounding = fit
    return Rate(
        f"its column {name!r}", _roundest(1 / step / SECONDS.get(unit, 1), 0), rounding, unit in SECONDS
    )


def _resolution(times: np.ndarray) -> np.ndarray:
    """How coarsely each time was rounded: to some decimals, to some digits, or to single precision."""
    decade = 10 ** np.floor(np.log10(np.maximum(np.abs(times), 1e-30)))
    probe = np.random.default_rng(0).integers(len(times), size=500)
    some = times[probe]
    noise = 4 * np.spacing(np.abs(some))

    def coarsest(scale: np.ndarray | float) -> float:
        for power in 10.0 ** np.arange(6, -16, -1):
            grid = power * scale
            if np.all(np.abs(some - np.round(some / grid) * grid) <= noise):
                return power
        return 0.0

    resolution = np.maximum(coarsest(1.0), coarsest(decade[probe]) * decade)
    if np.all(np.abs(some - some.astype(np.float32)) <= resolution[probe] / 2 + noise):
        resolution = np.maximum(resolution, np.spacing(np.abs(times).astype(np.float32)))
    return np.maximum(resolution, np.spacing(np.abs(times)))


def _refuse_first(odd: np.ndarray, name: str, times: np.ndarray, contents: Contents) -> None:
    if odd.any():
        at = int(odd.argmax())
        trouble = "has a gap" if times[at + 1] > times[at] else "stands still or runs backwards"
        raise DataError(
            f"column {name!r} {trouble} at {contents.row(at + 1)}, from {times[at]:.15g} to "
            f"{times[at + 1]:.15g}; samples must be in order and evenly spaced, so keep one unbroken stretch"
        )


def _check_steps(name: str, times: np.ndarray, resolution: np.ndarray, contents: Contents) -> None:
    steps, resolution = np.diff(times), np.maximum(resolution[1:], resolution[:-1])
    usual = np.quantile(steps, 0.5, method="lower")
    deviation = np.abs(steps - usual)
    odd = deviation > 0.75 * usual
    # Where the step is the last digit, as for 0.0001 s, rounding would show all along, not once or twice.
    exact = abs(usual - resolution.max()) < 0.01 * usual and odd.sum() <= max(2, len(steps) / 100)
    if not exact:
        odd &= deviation > 1.01 * resolution + 2 * np.spacing(np.abs(times).max())
    _refuse_first(odd | (steps < 0), name, times, contents)


def _fit(name: str, times: np.ndarray, resolution: float, contents: Contents) -> tuple[float, float] | None:
    """The step of the straight line through the times, and its relative uncertainty."""
    elapsed, index = times - times[0], np.arange(len(times), dtype=np.float64)
    ticks = np.flatnonzero(np.diff(elapsed)) + 1
    # A clock much coarser than the step is right only where it ticks.
    coarse = len(ticks) < len(times) / 2
    x, y = (index[ticks], elapsed[ticks]) if coarse else (index, elapsed)
    if len(x) < 2:
        return None
    x = x - x.mean()
    step = float(np.sum(x * y) / np.sum(x * x))
    residual = elapsed - step * index
    if np.ptp(residual) > resolution + 0.75 * step:
        at = int(np.abs(residual - residual.mean()).argmax())
        raise DataError(
            f"column {name!r} has a gap or changes pace near {contents.row(at)}; "
            "samples must be evenly spaced, so keep one unbroken stretch"
        )
    scatter = step if coarse else np.ptp(residual)
    return step, float(scatter / np.ptp(y)) + 1e-9


def _roundest(value: float, rounding: float) -> float:
    """The number with the fewest digits that the rounding allows: 12000 for 11999.998."""
    tolerance = min(rounding, AGREEMENT / 2) + 1e-12
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(candidate for candidate in candidates if abs(candidate - value) <= tolerance * value)


def settle(rates: list[Rate]) -> float | None:
    """The surest of the rates, which must all agree with it; None if none is sure."""
    sure = [
        rate
        for rate in rates
        if (rate.has_unit or LOWEST_RATE <= rate.hertz <= HIGHEST_RATE)
        and (rate.rounding <= ROUGHEST or rate.hertz % 100 == 0)
    ]
    if not sure:
        return None
    best = min(sure, key=lambda rate: rate.rounding)
    for rate in rates:
        scales = (1,) if rate.has_unit else OTHER_UNITS
        error = min(abs(rate.hertz * scale / best.hertz - 1) for scale in scales)
        counts_samples = rate.hertz == 1 and not rate.has_unit
        if error > max(AGREEMENT, rate.rounding + best.rounding) and not counts_samples:
            one, other = (f"{_roundest(r.hertz, r.rounding):.10g} Hz by {r.source}" for r in (best, rate))
            raise DataError(
                f"the sample rate is {one} but {other}, over {AGREEMENT:.1%} apart; "
                "correct or remove the wrong one"
            )
    return _roundest(best.hertz, best.rounding)
