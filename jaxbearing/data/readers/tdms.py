"""National Instruments TDMS files."""

from pathlib import Path
from typing import Any

from nptdms import TdmsFile

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, check_size, listing, notify
from jaxbearing.data.readers.variables import from_variables


def read(path: Path) -> Contents:
    # Given a stream, npTDMS does not trust an index file, which may be stale.
    with path.open("rb") as stream, TdmsFile.open(stream) as file:
        channels = [channel for group in file.groups() for channel in group.channels() if len(channel)]
        check_size(sum(len(channel) * channel.dtype.itemsize for channel in channels))
        steps = {channel.path: channel.properties.get("wf_increment") for channel in channels}
        fastest = min(filter(None, steps.values()), default=None)
        if slower := [channel for channel in channels if (steps[channel.path] or fastest) != fastest]:
            notify(path, f"left out {listing([channel.name for channel in slower])}: at a lower sample rate")
        channels = [channel for channel in channels if (steps[channel.path] or fastest) == fastest]
        variables: dict[str, Any] = {}
        for channel in channels:
            variables.setdefault(channel.group_name, {})[channel.name] = channel[:]
        contents = from_variables(variables, path)
        owners = [file, *(file[group] for group in variables), *channels]
    entries = [(name, str(value)) for owner in owners for name, value in owner.properties.items()]
    rates, rpm = vocabulary.stated(entries)
    contents.rates += rates
    contents.rpm = contents.rpm or rpm
    contents.units = {c.name: str(c.properties.get("unit_string", "")) for c in channels} | contents.units
    return contents
