"""The text files of the SQ datasets: one channel each, as a Crystal Instruments recorder exports it."""

from itertools import islice
from pathlib import Path

from tfds_builders.errors import DatasetError
from tfds_builders.native import Signals, load_columns

HEADER_LINES = 16
CHANNELS = {"ch2": "vibration", "ch3": "tacho"}


def parse(path: Path) -> Signals | None:
    """The channel `vibration` or `tacho` of a file, or None if it is not in SQ's layout."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = islice(iter(lambda: file.readline(1000), ""), HEADER_LINES)
        header = dict(line.strip().partition(":\t")[::2] for line in lines)
        name = CHANNELS.get(header.get("Signal Name", ""))
        # Other users of that recorder may have an accelerometer on the tacho's input.
        if not name or "Sample Rate" not in header or (name, header.get("Y Axis Unit")) == ("tacho", "(g)"):
            return None
        try:
            sample_rate, stated = float(header["Sample Rate"]), int(header.get("Block Size", 1))
            samples = load_columns(file, usecols=1, ndmin=1)
        except ValueError as error:
            raise DatasetError(f"{path} is damaged; get a fresh copy ({error})") from error
    if len(samples) < stated:
        raise DatasetError(f"{path} is cut short, at {len(samples)} of {stated} samples; get a fresh copy")
    return Signals({name: samples}, sample_rate)
