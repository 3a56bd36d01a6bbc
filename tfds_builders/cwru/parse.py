"""The MAT files of the Case Western Reserve University Bearing Data Center."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfds_builders.errors import DatasetError
from tfds_builders.native import Signals, checksum, read_manifest

CHANNELS = ("DE", "FE", "BA")
MISNUMBERED = {174, *range(3001, 3009)}  # their variables carry numbers that no file has
COPIED_FAN_END = {189, 201, 213, 226, 238}  # FE is DE times a constant, not a second sensor
RPM_TOLERANCE = 0.01  # sound stored speeds are within 0.6% of the nominal one; 279's is 2.3% off


class Record(NamedTuple):
    """A row of the manifest. `end`, `mils` and `position` describe the fault, if any."""

    number: int
    sample_rate: int
    fault: str
    end: str
    mils: int
    position: str
    load: int
    rpm: int
    size: int
    sha256: str


@cache
def records() -> dict[int, Record]:
    """All 161 records, by the number in their file's name."""
    rows = (
        Record(
            number=int(Path(row["file"]).stem),
            sample_rate=int(row["fs_hz"]),
            fault=row["fault"],
            end=row["fault_end"],
            mils=round(float(row["size_in"] or 0) * 1000),
            position=row["or_position"],
            load=int(row["load_hp"]),
            rpm=int(row["rpm_nominal"]),
            size=int(row["bytes"]),
            sha256=row["sha256"],
        )
        for row in read_manifest("cwru/manifest.csv")
    )
    return {record.number: record for record in rows}


def _numbers(names: Iterable[str]) -> set[int]:
    return {int(match[1]) for name in names if (match := re.fullmatch(r"X(\d{3,4})_(DE|FE|BA)_time", name))}


def identify(names: Iterable[str], path: Path) -> Record | None:
    """The record in a file with these variable names: by checksum, or for a re-saved copy by number."""
    size = path.stat().st_size
    if same_size := [record for record in records().values() if record.size == size]:
        digest = checksum(path)
        if original := next((record for record in same_size if record.sha256 == digest), None):
            return original
    held = _numbers(names)
    listed = held & records().keys()
    for named in map(int, re.findall(r"\d+", path.stem)):
        if named in listed or (named in MISNUMBERED and held and not listed):
            return records()[named]
    return records().get(held.pop()) if len(held) == 1 else None


def parse(variables: Mapping[str, Any], path: Path) -> Signals | None:
    """The signals in the loaded MAT file `path`, or None if it is not in CWRU's layout.

    The files store no sample rate, so it is None unless the manifest knows the record.
    """
    held = _numbers(variables)
    if not held:
        return None
    record = identify(variables, path)
    if record and record.number in held:
        held = {record.number}
    if len(held) > 1:
        raise DatasetError(
            f"{path} holds the CWRU records {' and '.join(map(str, sorted(held)))}; "
            f"name it after the one to read, such as {max(held)}.mat"
        )
    prefix = f"X{held.pop():03}"
    keys = {name: f"{prefix}_{name}_time" for name in CHANNELS}
    channels = {name: np.ravel(variables[key]) for name, key in keys.items() if key in variables}
    rpm = float(next(iter(np.ravel(variables.get(f"{prefix}RPM", []))), 0))
    if record is None:
        return Signals(channels, None, rpm if rpm > 0 else None)
    if record.number in COPIED_FAN_END and "DE" in channels:
        channels.pop("FE", None)
    plausible = abs(rpm / record.rpm - 1) <= RPM_TOLERANCE
    return Signals(channels, float(record.sample_rate), rpm if plausible else float(record.rpm))
