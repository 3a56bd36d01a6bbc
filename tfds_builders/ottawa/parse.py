"""The MAT and CSV files of the University of Ottawa's UORED-VAFCLS dataset."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfds_builders.errors import DatasetError
from tfds_builders.native import Signals, load_columns

SAMPLE_RATE = 42_000.0  # MFFD's paper says 48 kHz, in error
NOMINAL_RPM = 1775.0  # the logged speed is unreliable
CHANNELS = ("vibration", "sound")  # of the other columns, load and temperature give the label away
CSV_HEADER = "Accelerometer,Acoustic,Speed,Load"
NAME = re.compile(r"[HIOBC]_\d{1,2}_[012]")


def _signals(columns: np.ndarray) -> Signals:
    return Signals(dict(zip(CHANNELS, columns.T, strict=False)), SAMPLE_RATE, NOMINAL_RPM)


def parse(variables: Mapping[str, Any], path: Path) -> Signals | None:
    """The signals in the loaded MAT file `path`, or None if it is not in Ottawa's layout.

    That is one matrix of four or five columns, which or whose file is named like `H_1_0`.
    """
    matrices = {
        k: v for k, v in variables.items() if isinstance(v, np.ndarray) and v.shape[1:] in {(4,), (5,)}
    }
    if len(matrices) == 1 and any(map(NAME.fullmatch, (path.stem, *matrices))):
        return _signals(*matrices.values())
    return None


def parse_csv(path: Path) -> Signals | None:
    """The signals in a CSV file, or None if it does not start with Ottawa's header."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if not file.readline(1000).replace('"', "").startswith(CSV_HEADER):
            return None
        try:
            return _signals(load_columns(file, delimiter=",", quotechar='"', usecols=(0, 1), ndmin=2))
        except ValueError as error:
            raise DatasetError(f"{path} is damaged; get a fresh copy ({error})") from error
