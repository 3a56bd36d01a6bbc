"""Tells time and index columns from signals, takes the rate from them, and settles the sample rate."""

from collections.abc import Callable

import numpy as np

from jaxbearing.data.readers.contents import Contents, Rate, SpectrumError
from jaxbearing.data.readers.spacing import WANDER, Spacing, UnevenError, spacing_of
from jaxbearing.data.readers.stored import EXCERPT, blocks
from jaxbearing.data.readers.vocabulary import (
    HIGHEST_RATE,
    INDEX,
    LOWEST_RATE,
    SECONDS,
    TIME,
    is_frequency,
    is_named,
    is_operating,
    is_time,
    split_unit,
)
from jaxbearing.errors import DataError

AGREEMENT = 1e-3
ROUGHEST = 5e-3  # a rate that rounding leaves less sure than this, unless round, can only check another
OTHER_UNITS = (1, 1e3, 1e6, 1e9, 1 / 86400)  # s, ms, us, ns, and the days of spreadsheets
SHORTEST_RAMP = 8  # so many samples of a signal can rise by chance
STAMPS_AT_ONCE = 2**19
LONGEST_PACKET = 2.5  # seconds; stamps further apart are those of separate snapshots
TIMER_TOPS = (2**16, 2**32)
UNIX_SECONDS = (9.4e8, 4.2e9)  # the years 2000 to 2100
LOWEST_UNIX_RATE = 10.0  # below it, the numbers more likely count finer units since a computer started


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
    if forth > 10 * back > 0 and not np.any(values % 1) and np.all((steps == 1) | (values[1:] == 0)):
        return True  # a counter of few bits
    if forth < SHORTEST_RAMP or forth < 50 * back:
        return False
    usual = np.median(steps)
    even = usual != 0 and np.mean(np.abs(steps - usual) < 0.1 * abs(usual)) > 0.9
    return bool(even or (leading and values[-1] > values[0]))


def rate_of(name: str, contents: Contents, tell: Callable[[str], None]) -> Rate | None:
    """The rate that an axis gives, if any. A pause is refused, and `tell` is given any notice."""
    key, unit = split_unit(f"{name} {contents.units.get(name, '')}")
    is_only_axis = name == next(iter(contents.columns)) and not any(map(is_time, contents.columns))
    if unit.endswith("hz") or (is_only_axis and is_frequency(key)):
        raise SpectrumError.because(f"column {name!r} is a frequency")
    head = contents.columns[name][:EXCERPT].astype(np.float64)
    if len(head) < 2:
        return None
    unit = unit or _unix_unit(head)
    may_count = not (TIME.fullmatch(key) or unit or np.any(head % 1))
    usual_step = np.median(np.diff(head)) if may_count else None
    if usual_step == 0 and is_named(name, INDEX):  # it counts packets, and not samples
        return None
    is_counter = usual_step == 1
    spacings = _spacings(
        name, contents, is_counter=bool(is_counter), longest_packet=_longest_packet(head, unit)
    )
    _tell_of_slips(name, spacings, contents, tell)
    paces = {start: spacing.step for start, spacing in spacings.items() if spacing.step}
    if not paces or is_counter or (is_named(name, INDEX) and not unit):
        return None

    step = float(np.mean(list(paces.values())))
    scatter = max(spacing.scatter for spacing in spacings.values())
    furthest = max(paces, key=lambda start: abs(paces[start] - step))
    drift = abs(paces[furthest] / step - 1)
    if drift > WANDER + scatter:
        raise _uneven(name, "changes pace", max(furthest, 1), contents)
    strays = [start + each.strays_at for start, each in spacings.items() if each.strays_at is not None]
    if strays and scatter > AGREEMENT:
        tell(f"column {name!r} wanders near {contents.row(name, strays[0])}; read as evenly spaced")
    # The usual pace of stamps that wander is surer than their scatter says.
    rounding = min(scatter, ROUGHEST) if strays else scatter
    hertz = _roundest(1 / step / SECONDS.get(unit, 1), 0)
    rounding = max(rounding, min(drift, ROUGHEST))
    may_count_packets = bool(usual_step == 0)
    return Rate(f"its column {name!r}", hertz, rounding, unit in SECONDS, assumed=may_count_packets)


def _unix_unit(times: np.ndarray) -> str:
    """The unit of times that count from 1970, which their size tells; otherwise nothing."""
    for unit in ("s", "ms", "us", "ns"):
        start, step = times[0] * SECONDS[unit], np.diff(times).mean() * SECONDS[unit]
        if UNIX_SECONDS[0] < start < UNIX_SECONDS[1] and step < 1.01 / LOWEST_UNIX_RATE:
            return unit
    return ""


def _longest_packet(times: np.ndarray, unit: str) -> float:
    """In the unit of the times. There is no limit where that unit is not known."""
    if unit in SECONDS:
        return LONGEST_PACKET / SECONDS[unit]
    is_unix = UNIX_SECONDS[0] < times[0] < UNIX_SECONDS[1]
    return LONGEST_PACKET if is_unix or np.any(times % 1) else np.inf


def _spacings(
    name: str, contents: Contents, *, is_counter: bool, longest_packet: float
) -> dict[int, Spacing]:
    """Of each block of stamps that moves, by its first row. A block overlaps the next by one stamp."""
    column, spacings = contents.columns[name], {}
    for rows in blocks(len(column) - 1, STAMPS_AT_ONCE):
        times = column[rows.start : rows.stop + 1].astype(np.float64)
        if period := contents.clocks.get(name) or _overflow(times):
            times = np.unwrap(times, period=period)
        if is_counter:
            steps = np.diff(times)
            starts_again = (steps < 0) & (times[1:] <= 1)
            times = np.r_[0, np.cumsum(np.where(starts_again, 1, steps))]
        try:
            if times.min() < times.max():
                spacings[rows.start] = spacing_of(times, exact=is_counter, longest_packet=longest_packet)
        except UnevenError as error:
            raise _uneven(name, error.trouble, rows.start + error.position, contents) from None
    return spacings


def _overflow(times: np.ndarray) -> int | None:
    """The number at which a timer of 16 or 32 bits starts again, if the stamps come close to it."""
    largest = times.max()
    return next((top for top in TIMER_TOPS if 0.99 * top < largest < top and not largest % 1), None)


def _uneven(name: str, trouble: str, position: int, contents: Contents) -> DataError:
    before, after = contents.columns[name][position - 1 : position + 1]
    last, first = contents.number(name, position - 1), contents.number(name, position)
    return DataError(
        f"column {name!r} {trouble} at {contents.row(name, position)}, from {before:.15g} to {after:.15g}; "
        f"samples must be in order and evenly spaced, so pick one stretch, as in --rows :{last} or "
        f"--rows {first}:"
    )


def _tell_of_slips(
    name: str, spacings: dict[int, Spacing], contents: Contents, tell: Callable[[str], None]
) -> None:
    slips = [start + int(position) for start, spacing in spacings.items() for position in spacing.slips]
    if slips:
        others = f" and in {len(slips) - 1} more places" if slips[1:] else ""
        place = contents.row(name, slips[0])
        tell(f"by column {name!r}, a sample is late or lost at {place}{others}; read as evenly spaced")


def _roundest(value: float, rounding: float) -> float:
    """The number with the fewest digits that the rounding allows: 12000 for 11999.998."""
    tolerance = min(rounding, AGREEMENT / 2) + 1e-12
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(candidate for candidate in candidates if abs(candidate - value) <= tolerance * value)


def agrees(rate: Rate, other: Rate) -> bool:
    """Whether `rate` is the other within their rounding, in any unit of time if it has none."""
    scales = (1,) if rate.has_unit else OTHER_UNITS
    error = min(abs(rate.hertz * scale / other.hertz - 1) for scale in scales)
    return error <= max(AGREEMENT, rate.rounding + other.rounding)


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
    if not all(rate.assumed for rate in sure):
        rates, sure = ([rate for rate in each if not rate.assumed] for each in (rates, sure))
    best = min(sure, key=lambda rate: rate.rounding)
    for rate in rates:
        counts_samples = rate.hertz == 1 and not rate.has_unit
        if not agrees(rate, best) and not counts_samples:
            one, other = (f"{_roundest(r.hertz, r.rounding):.10g} Hz by {r.source}" for r in (best, rate))
            raise DataError(
                f"the sample rate is {one} but {other}, over {AGREEMENT:.1%} apart; "
                "correct or remove the wrong one"
            )
    return _roundest(best.hertz, best.rounding)
