"""The MAT files of Paderborn University's KAt-DataCenter."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfds_builders.native import Signals

SAMPLE_RATE = 64_000.0  # the files' own time axes mislead
CHANNELS = ("vibration_1", "phase_current_1", "phase_current_2")


def _by_name(struct: Any) -> dict[str, Any]:
    """The `Data` of each entry of `struct.Y`, whose order differs between files."""
    match struct:
        case {"Y": {"Name": [*names], "Data": data}}:  # as pymatreader gives a struct array
            return dict(zip(map(str, names), data, strict=False))
        case {"Y": [*entries]}:  # as SciPy does
            return {str(e.get("Name")): e["Data"] for e in entries if isinstance(e, Mapping) and "Data" in e}
    return {}


def parse(variables: Mapping[str, Any], path: Path) -> Signals | None:
    """The 64 kHz signals in a loaded MAT file, or None if it is not in Paderborn's layout.

    `variables` comes from `pymatreader.read_mat` or `scipy.io.loadmat(simplify_cells=True)`.
    """
    for named in map(_by_name, variables.values()):
        if CHANNELS[0] in named:
            channels = {name: np.ravel(named[name]) for name in CHANNELS if name in named}
            length = min(map(len, channels.values()))
            rpm = float(np.median(named.get("speed", 0)))
            synchronous = {name: samples[:length] for name, samples in channels.items()}
            return Signals(synchronous, SAMPLE_RATE, rpm if rpm > 0 else None)
    return None
