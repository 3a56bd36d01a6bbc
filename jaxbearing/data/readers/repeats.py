"""Stamps that come a few times each: a coarse clock, short packets, or sensors that nothing names."""

from pathlib import Path

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, notify
from jaxbearing.data.readers.spacing import FEWEST_PACKETS, comes_in_packets, ticks_of
from jaxbearing.data.readers.stored import EXCERPT
from jaxbearing.errors import DataError

FEW_SENSORS = 4  # so few rows for each stamp are as likely sensors as samples
MOST_SENSORS = 9
FEWEST_TURNS = 100  # of each sensor, before its level is compared with the others'
OTHER_MEAN = 0.75  # standard deviations
OTHER_SPREAD = 1.5  # as a ratio


def check_repeats(clock: str, signals: list[str], contents: Contents, path: Path) -> None:
    """Refuse a long table that has lost its sensor column, and would be read as one faster signal."""
    times = contents.columns[clock][:EXCERPT].astype(np.float64)
    ticks = ticks_of(times)
    if len(ticks) < FEWEST_PACKETS or not contents.is_table:
        return
    count = int(ticks[0])
    if not 2 <= count <= MOST_SENSORS or np.any(np.diff(ticks) != count):
        return
    turns = [contents.columns[name][: ticks[-1]].reshape(-1, count) for name in signals]
    is_few = count <= FEW_SENSORS
    is_plain_value = any(vocabulary.is_named(name, vocabulary.VALUE) for name in signals)
    looks_long = contents.lacks_sensors or any(map(_differ_in_level, turns))
    repeats = f"column {clock!r} repeats each time {count} times"
    if looks_long or (is_few and (is_plain_value or comes_in_packets(times))):
        raise DataError(
            f"{repeats}, as for {count} sensors, but no column names them; "
            "add a sensor column, or give --sample-rate if the rows are one signal"
        )
    if is_few:
        notify(path, f"{repeats}; read as one signal with rounded times, and not as {count} sensors")


def _differ_in_level(turns: np.ndarray) -> bool:
    """Whether the columns of `[turn, sensor]` are too unlike to be samples of one signal."""
    if len(turns) < FEWEST_TURNS:
        return False
    means, spreads = turns.mean(axis=0), turns.std(axis=0)
    return bool(np.ptp(means) > OTHER_MEAN * spreads.max() or spreads.max() > OTHER_SPREAD * spreads.min())
