"""National Instruments TDMS files."""

import weakref
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, Request, check_size, distinct, sample_type
from jaxbearing.data.readers.stored import StoredChannel
from jaxbearing.data.readers.tdms_chunks import in_long_chunks
from jaxbearing.data.readers.variables import count_seconds, short_names, timed_groups
from jaxbearing.data.readers.vocabulary import RATE, SECONDS, STEP, Entry

EPOCH = np.datetime64("1904-01-01")  # LabVIEW writes it where the start is not known


class _OpenFile:
    """Stays open for as long as a channel of it is in use."""

    def __init__(self, path: Path) -> None:
        stream = path.open("rb")  # given a stream, npTDMS does not trust an index file, which may be stale
        weakref.finalize(self, stream.close)
        self.tdms = TdmsFile.open(stream)

    def column(self, channel: Any) -> StoredChannel:
        group, name = channel.group_name, channel.name
        return StoredChannel(len(channel), lambda start, stop: self.tdms[group][name][start:stop])


def read(path: Path, request: Request) -> list[Contents]:
    file = _OpenFile(path)
    everything = [channel for group in file.tdms.groups() for channel in group.channels()]
    channels = [channel for channel in everything if len(channel) > 1 and channel.dtype.kind in "fiuM"]
    numbers = [channel for channel in channels if channel.dtype.kind != "M"]
    check_size(sum(len(channel) * sample_type(channel.dtype).itemsize for channel in numbers))
    scalars = [(channel.name, str(channel[0])) for channel in everything if len(channel) == 1]

    paths = [(channel.group_name, channel.name) for channel in channels]
    series = []
    for name, channel in zip(distinct(short_names(paths, paths)), channels, strict=True):
        levels = [*map(_entries, (channel, file.tdms[channel.group_name], file.tdms)), scalars]
        contents = Contents(
            {name: (request.stream and in_long_chunks(channel, path)) or file.column(channel)},
            rpm=vocabulary.stated_rpm([entry for level in levels for entry in level]),
            units={name: str(channel.properties.get("unit_string", ""))},
            span=_span(channel),
        )
        if channel.dtype.kind == "M":
            count_seconds(contents)
        series.append((contents, next(filter(_states_rate, levels), levels[0])))
    return timed_groups(series, path)


def _entries(owner: Any) -> list[Entry]:
    properties = dict(owner.properties)
    if isinstance(increment := properties.get("wf_increment"), float):
        properties["wf_increment"] = f"{increment:.6e}"  # later digits differ between channels of one clock
        properties["wf_xunit_string"] = properties.get("wf_xunit_string") or "s"
    if vocabulary.is_frequency(str(properties.get("wf_xname", ""))):
        properties["wf_xunit_string"] = "Hz"
    return [(name, str(value)) for name, value in properties.items()]


def _states_rate(entries: list[Entry]) -> bool:
    """An increment of 1 s is what LabVIEW writes where it knows none."""
    axis_unit = dict(entries).get("wf_xunit_string", "")
    timing = [(name, value) for name, value in entries if vocabulary.is_named(name, RATE, STEP)]
    rates = (vocabulary.stated_rate(name, value, axis_unit) for name, value in timing)
    return vocabulary.is_frequency(axis_unit) or any(rate and rate.hertz != 1 for rate in rates)


def _span(channel: Any) -> tuple[float, float] | None:
    properties = channel.properties
    time, offset = properties.get("wf_start_time"), properties.get("wf_start_offset")
    increment = properties.get("wf_increment")
    if not isinstance(increment, float) or (time is None and offset is None):
        return None
    scale = SECONDS.get(str(properties.get("wf_xunit_string", "")).casefold(), 1.0)
    start = (time - EPOCH) / np.timedelta64(1, "s") if isinstance(time, np.datetime64) else 0.0
    start += scale * offset if isinstance(offset, float) else 0.0
    return (start, start + scale * increment * len(channel)) if time is not None or start else None
