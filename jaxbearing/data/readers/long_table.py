"""A long table, with one row for each sensor and time, as one series for each sensor."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.columns import axes_of
from jaxbearing.data.readers.contents import MAX_CHANNELS, Contents, TextColumn, check_width
from jaxbearing.data.readers.groups import recorded_together
from jaxbearing.data.readers.stored import Column, GrowingColumn, Spill, blocks
from jaxbearing.errors import DataError

SURVEY = 4096  # rows, around the first change of a column, by which it is judged
FEWEST_TURNS = 8


class TextCodes:
    """Numbers the distinct texts of a column as they come, up to more than can be sensors."""

    def __init__(self, spill: Spill | None) -> None:
        self._known: dict[str, int] = {}
        self._codes = GrowingColumn(np.int16, spill)

    def append(self, texts: Iterable[str], positions: np.ndarray) -> None:
        """Add the rows that hold `texts[positions]`."""
        if len(self._known) <= MAX_CHANNELS:
            codes = [self._known.setdefault(text.strip(), len(self._known)) for text in texts]
            self._codes.append(np.array(codes, np.int64)[positions])

    def finish(self) -> TextColumn | None:
        """None unless the column can name several sensors."""
        is_fit = 2 <= len(self._known) <= MAX_CHANNELS
        return TextColumn(self._codes.finish(), list(self._known)) if is_fit else None


def by_sensor(table: Contents, *, stream: bool) -> list[Contents]:
    """The groups of sensors in a long table, or else the table as it is."""
    if not table.is_table:
        return [table]
    candidates = [*table.texts, *_columns_of_few_integers(table)]
    if not candidates or len(table.columns) + len(table.texts) < 2:
        return [table]
    keys = [name for name in candidates if _names_sensors(name, table)]
    named = [name for name in keys if vocabulary.is_named(name, vocabulary.SENSOR)]
    if not keys:
        return [table]
    groups = recorded_together(list(_split(table, named or keys[:1], Spill() if stream else None)))
    # A rate that the table states once cannot be that of a sensor with fewer rows too.
    longest = max(group.length for group in groups)
    return [
        replace(group, rates=group.rates + table.rates) if group.length == longest else group
        for group in groups
    ]


def _columns_of_few_integers(table: Contents) -> Iterator[str]:
    for name, column in table.columns.items():
        head = column[:SURVEY]
        is_counter = vocabulary.is_named(name, vocabulary.INDEX) and name.casefold() != "id"
        if is_counter or name in table.clocks or vocabulary.is_time(name) or np.any(head % 1):
            continue
        fewest = 1 if vocabulary.is_named(name, vocabulary.SENSOR) else 2  # sensors may follow one another
        if fewest <= len(np.unique(head)) <= min(MAX_CHANNELS, len(head) / 2):
            yield name


def _codes(name: str, table: Contents) -> Column:
    return table.texts[name].codes if name in table.texts else table.columns[name]


def _without(keys: list[str], table: Contents) -> Contents:
    return replace(table, columns={name: x for name, x in table.columns.items() if name not in keys})


def _first_change(column: Column) -> int | None:
    first = column[:1][0]
    for rows in blocks(len(column)):
        if (differs := column[rows] != first).any():
            return rows.start + int(differs.argmax())
    return None


def _names_sensors(name: str, table: Contents) -> bool:
    is_text, is_named = name in table.texts, vocabulary.is_named(name, vocabulary.SENSOR)
    change = _first_change(_codes(name, table))
    if change is None:
        return False
    start = max(0, change - SURVEY // 2)
    codes = _codes(name, table)[start : start + SURVEY]
    sensors, counts = np.unique(codes, return_counts=True)
    if len(sensors) > MAX_CHANNELS or np.median(counts) < 2 or np.isnan(sensors).any():
        return False
    is_few = is_text or is_named or _repeats_its_order(codes, len(sensors))
    rest = _without([name], table)
    axes = axes_of(rest) if is_few else []
    if not is_few or len(axes) == len(rest.columns):
        return False
    times = table.columns[axes[0]][start : start + SURVEY] if axes else np.arange(len(codes))
    times = times.astype(np.float64)
    steps_at_changes = np.diff(times)[codes[1:] != codes[:-1]]
    own_steps = [np.diff(times[codes == sensor]) for sensor in sensors[counts > 1]]
    start_again = np.all(steps_at_changes < 0) and not vocabulary.is_operating(name)
    if (is_named and is_text) or ((is_named or is_text) and start_again):
        return True
    takes_turns = len(steps_at_changes) >= FEWEST_TURNS and all(map(_are_even, own_steps))
    return ((is_text or is_named) and takes_turns) or _share_times(times, steps_at_changes, own_steps)


def _repeats_its_order(codes: np.ndarray, count: int) -> bool:
    """Whether nearly every value is the one that came `count` rows before, and not the one just before."""
    return bool(np.mean(codes[count:] == codes[:-count]) > 0.9 > np.mean(codes[1:] == codes[:-1]))


def _are_even(steps: np.ndarray) -> bool:
    return bool(steps.min() > 0 and steps.max() < 1.75 * np.median(steps))


def _share_times(times: np.ndarray, steps_at_changes: np.ndarray, own_steps: list[np.ndarray]) -> bool:
    """Whether a time comes once for each sensor, rather than several times because it is rounded."""
    if np.mean(steps_at_changes == 0) < 0.25 or np.mean(np.concatenate(own_steps) > 0) < 0.99:
        return False
    tick = np.median(np.diff(np.unique(times)))
    return bool(min(map(np.median, own_steps)) <= 1.5 * tick)


def _split(table: Contents, keys: list[str], spill: Spill | None) -> Iterator[Contents]:
    """A sensor is each combination of the keys' values."""
    rest = _without(keys, table)
    axes = axes_of(rest)
    counters = [name for name in axes if vocabulary.is_named(name, vocabulary.INDEX)]
    if len(counters) < len(axes):  # beside a clock, they may count the rows of all sensors
        rest, axes = _without(counters, rest), [name for name in axes if name not in counters]
    sources = [*rest.columns.values(), *list(table.lines.values())[:1]]
    parts: dict[tuple[float, ...], list[GrowingColumn]] = {}
    for rows in blocks(table.length):
        values = [source[rows] for source in sources]
        for sensor, positions in _rows_by_sensor([_codes(key, table)[rows] for key in keys]):
            if sensor not in parts:
                parts[sensor] = [GrowingColumn(x.dtype, spill) for x in values]
                check_width(len(parts) * (len(rest.columns) - len(axes)))
            for part, x in zip(parts[sensor], values, strict=True):
                part.append(x[positions])

    finished = {sensor: [part.finish() for part in growing] for sensor, growing in parts.items()}
    tables = {sensor: dict(zip(rest.columns, each, strict=False)) for sensor, each in finished.items()}
    signals = [key for key in rest.columns if key not in axes]
    facts = [key for key in signals if _is_fact(key, [each[key] for each in tables.values()])]
    facts = facts if len(facts) < len(signals) else []
    is_single = len(signals) - len(facts) == 1
    for sensor, own in tables.items():
        label = ".".join(_text(key, code, table) for key, code in zip(keys, sensor, strict=True))
        names = {key: label if is_single and key not in axes else f"{label}.{key}" for key in rest.columns}
        columns = {names[key]: column for key, column in own.items() if key not in facts}
        lines = finished[sensor][-1]
        if len(lines) == 1 or not label:
            place = f"row {lines[:1][0]}" if table.lines else "one row"
            raise DataError(f"{place} names the sensor {label!r}, unlike the other rows; correct it")
        times = columns[names[axes[0]]] if axes else None
        yield Contents(
            columns,
            vocabulary.stated_rates([(key, str(own[key][:1][0])) for key in facts]),
            rpm=table.rpm,
            units={names[key]: unit for key, unit in table.units.items() if key in names},
            lines=dict.fromkeys(columns, lines) if table.lines else {},
            clocks={names[axis]: table.clocks.get(axis) for axis in axes},
            span=None if times is None else (float(times[:1][0]), float(times[-1:][0])),
        )


def _is_fact(name: str, parts: list[Column]) -> bool:
    """Whether a column only repeats something about each sensor: its rate, or a number of its own."""
    heads = [column[:SURVEY] for column in parts]
    if any(head.min() != head.max() for head in heads):
        return False
    numbers_them = len({float(head[0]) for head in heads}) > 1 and not any(head[0] % 1 for head in heads)
    return numbers_them or vocabulary.is_named(name, vocabulary.RATE, vocabulary.STEP)


def _rows_by_sensor(keys: list[np.ndarray]) -> Iterator[tuple[tuple[float, ...], np.ndarray]]:
    """Each combination of the keys' values with its rows, in the order in which they first appear."""
    order = np.lexsort(keys)
    differs = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    for rows in sorted(np.split(order, np.flatnonzero(differs) + 1), key=lambda rows: rows[0]):
        yield tuple(float(key[rows[0]]) for key in keys), rows


def _text(key: str, code: float, table: Contents) -> str:
    return table.texts[key].texts[int(code)] if key in table.texts else f"{code:.15g}"
