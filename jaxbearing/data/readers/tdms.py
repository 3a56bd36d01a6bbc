"""National Instruments TDMS files."""

import weakref
from pathlib import Path
from typing import Any

from nptdms import TdmsFile

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, Excerpts, check_size, listing, notify
from jaxbearing.data.readers.variables import from_variables


def read(path: Path) -> Contents:
    length, read_rows = excerpts(path)
    return read_rows(range(length))


def excerpts(path: Path) -> Excerpts:
    def read_rows(rows: range) -> Contents:
        variables: dict[str, Any] = {}
        for channel in channels:
            variables.setdefault(channel.group_name, {})[channel.name] = channel[rows.start : rows.stop]
        contents = from_variables(variables, path)
        owners = [file, *(file[group] for group in variables), *channels]
        entries = [(name, str(value)) for owner in owners for name, value in owner.properties.items()]
        rates, rpm = vocabulary.stated(entries)
        contents.rates += rates
        contents.rpm = contents.rpm or rpm
        contents.units = {c.name: str(c.properties.get("unit_string", "")) for c in channels} | contents.units
        return contents

    stream = path.open("rb")  # given a stream, npTDMS does not trust an index file, which may be stale
    weakref.finalize(read_rows, stream.close)
    file = TdmsFile.open(stream)
    channels = [channel for group in file.groups() for channel in group.channels() if len(channel)]
    check_size(sum(len(channel) * channel.dtype.itemsize for channel in channels))
    steps = {channel.path: channel.properties.get("wf_increment") for channel in channels}
    fastest = min(filter(None, steps.values()), default=None)
    if slower := [channel for channel in channels if (steps[channel.path] or fastest) != fastest]:
        notify(path, f"left out {listing([channel.name for channel in slower])}: at a lower sample rate")
    channels = [channel for channel in channels if (steps[channel.path] or fastest) == fastest]
    longest = max(map(len, channels), default=0)
    if all(len(channel) == longest for channel in channels):
        return Excerpts(longest, read_rows)
    return Excerpts.whole(read_rows(range(longest)))
