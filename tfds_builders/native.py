"""What the parsers of the native formats have in common. No parser imports TFDS."""

import csv
import hashlib
import warnings
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np


class Signals(NamedTuple):
    """The 1-D channels of one file, in the papers' order. Whatever is not known is None."""

    channels: dict[str, np.ndarray]
    sample_rate: float | None
    rpm: float | None = None


def read_manifest(name: str) -> list[dict[str, str]]:
    """The rows of a file list that ships with this package, such as `cwru/manifest.csv`."""
    return list(csv.DictReader((Path(__file__).parent / name).read_text(encoding="utf-8").splitlines()))


def checksum(path: Path, *, git_blob: bool = False) -> str:
    """A file's SHA-256, or its git blob id."""
    digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if git_blob else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


@cache
def _published() -> dict[int, set[str]]:
    """The checksums of CWRU's and Ottawa's MAT files, by their size."""
    checksums: dict[int, set[str]] = {}
    for row in read_manifest("cwru/manifest.csv") + read_manifest("ottawa/manifest.csv"):
        checksums.setdefault(int(row["bytes"]), set()).add(row["sha256"])
    return checksums


def is_published(path: Path) -> bool:
    """Whether this is, byte for byte, one of CWRU's or Ottawa's files."""
    candidates = _published().get(path.stat().st_size)
    return candidates is not None and checksum(path) in candidates


def load_columns(file: IO[str], **options: Any) -> np.ndarray:
    """`numpy.loadtxt`, for which a file without rows is an error, and not a warning."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        columns = np.loadtxt(file, **options)
    if not columns.size:
        raise ValueError("it has no rows")
    return columns
