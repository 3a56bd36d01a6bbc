"""Which channels and rows a user asks for."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from numbers import Integral

from jaxbearing.data.readers.contents import ALL_ROWS, listing
from jaxbearing.data.recording import Recording
from jaxbearing.errors import ArgumentError, DataError, require

Rows = tuple[int | None, int | None]  # the first and the last, from 1


def parse_rows(text: str) -> Rows:
    """`200:5000`, `200:` or `:5000`."""
    match = re.fullmatch(r"(\d{0,18})\s*[:-]\s*(\d{0,18})", text.strip())
    if not match:
        raise ArgumentError(f"the rows must be FIRST:LAST, FIRST: or :LAST, got {text!r}")
    first, last = (int(end) if end else None for end in match.groups())
    row_range((first, last))
    return first, last


def row_range(rows: Rows | None) -> range:
    if rows is None:
        return ALL_ROWS
    is_pair = isinstance(rows, tuple | list) and len(rows) == 2
    is_valid = is_pair and all(end is None or (isinstance(end, Integral) and end >= 1) for end in rows)
    require(is_valid, "the rows", rows, "a first and a last number, counted from 1")
    first, last = rows
    picked = range(first or 1, last + 1 if last else ALL_ROWS.stop)
    require(len(picked) > 0, "the rows", rows, "in rising order")
    return picked


def names_meant(wanted: Sequence[str], names: Collection[str]) -> list[str]:
    """Which of `names` are asked for, in order. Case is free, and one entry may list several: `DE, FE`."""
    known = {name.casefold(): name for name in names} | {name: name for name in names}

    def resolve(text: str, separators: Sequence[str]) -> list[str]:
        if name := known.get(text) or known.get(text.casefold()):
            return [name]
        if not separators:
            raise DataError(f"has no channel {text!r}; choose from {listing(names, 16)}")
        return [
            name for part in re.split(separators[0], text) for name in resolve(part.strip(), separators[1:])
        ]

    return [name for entry in wanted for name in resolve(entry, (r"[,;|+]", r"\s+"))]


def pick_channels(recording: Recording, wanted: Sequence[str]) -> Recording:
    """The recording with only these channels, in this order."""
    try:
        channels = {name: recording.channels[name] for name in names_meant(wanted, recording.channels)}
    except DataError as error:
        raise DataError(f"{recording.name}: {error}") from None
    return dataclasses.replace(recording, channels=channels) if channels else recording
