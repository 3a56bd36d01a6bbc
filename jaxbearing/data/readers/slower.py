"""Columns of a table that were sampled more slowly than the others, and so have empty cells."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.columns import axes_of
from jaxbearing.data.readers.contents import Contents
from jaxbearing.data.readers.groups import SAME_LENGTH
from jaxbearing.data.readers.stored import Column, GrowingColumn, Spill, blocks

FEWEST_SAMPLES = 3


def by_rate(
    table: Contents, filled: dict[str, int], spill: Spill | None, timed: Collection[str] = ()
) -> list[Contents]:
    """The full columns, and then each set of slower ones.

    A slower column fills every so many rows, or has a time column of its own, or is among those that the file
    has `timed` apart. Any other column with empty cells stays, and is refused for them.
    """
    counts = {
        filled[name] for name in table.columns if FEWEST_SAMPLES <= filled[name] < SAME_LENGTH * table.length
    }
    full = {name: column for name, column in table.columns.items() if filled[name] not in counts}
    if not counts or not full:
        return [table]
    groups = []
    for count in sorted(counts, reverse=True):
        names = [name for name in table.columns if filled[name] == count]
        if any(name in table.clocks or name in timed or vocabulary.is_time(name) for name in names):
            groups.append(_filled_rows(table, names, spill))
        elif stride := _stride(table.columns[names[0]], count):
            group = _filled_rows(table, names + axes_of(replace(table, columns=full)), spill)
            group.rates = [rate._replace(hertz=rate.hertz / stride, has_unit=True) for rate in table.rates]
            group.clocks |= {name: table.clocks.get(name) for name in group.columns if name in full}
            groups.append(group)
    taken = {name for group in groups for name in group.columns} - set(full)
    return [
        replace(table, columns={name: x for name, x in table.columns.items() if name not in taken}),
        *groups,
    ]


def _stride(column: Column, count: int) -> int | None:
    """Every how many rows a column is filled, if it is so from its first rows to its last."""
    stride = first = None
    for rows in blocks(len(column)):
        filled = rows.start + np.flatnonzero(np.isfinite(column[rows]))
        first = int(filled[0]) if first is None and len(filled) else first
        stride = stride or (int(filled[1] - filled[0]) if len(filled) > 1 else None)
        if stride and first is not None and np.any((filled - first) % stride):
            return None
    return stride if stride and stride > 1 and abs(count - len(column) / stride) < 1 else None


def _filled_rows(table: Contents, names: list[str], spill: Spill | None) -> Contents:
    """These columns, in the rows where the first of them is filled."""
    sources = [*(table.columns[name] for name in names), table.lines[names[0]]]
    parts = [GrowingColumn(source[:1].dtype, spill) for source in sources]
    for rows in blocks(table.length):
        is_filled = np.isfinite(sources[0][rows])
        for part, source in zip(parts, sources, strict=True):
            part.append(source[rows][is_filled])
    *columns, lines = (part.finish() for part in parts)
    return Contents(
        dict(zip(names, columns, strict=True)),
        rpm=table.rpm,
        units=table.units,
        lines=dict.fromkeys(names, lines),
        clocks={name: period for name, period in table.clocks.items() if name in names},
    )
