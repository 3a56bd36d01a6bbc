"""What is known of a dataset before any of its files is opened."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from jaxbearing.bearings import Geometry

# The datasets store diameters in millimetres.
SKF_6203 = Geometry(8, 0.2656 * 25.4, 1.122 * 25.4)
SKF_6205 = Geometry(9, 0.3126 * 25.4, 1.537 * 25.4)


@dataclass(frozen=True)
class Original:
    """A file as it was published. Its checksum is a SHA-256, or where that is not known a git blob id."""

    path: str
    checksum: str
    size: int | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def is_git_blob(self) -> bool:
        return len(self.checksum) == 40


@dataclass(frozen=True)
class Entry:
    """A recording: the name of its file, the archive that holds it, if any, and its labels."""

    file: str
    label: str
    faults: tuple[str, ...]
    bearing: str
    condition: str
    geometry: Geometry
    archive: str | None = None
    tacho_file: str | None = None

    @property
    def published_as(self) -> list[str]:
        return [name for name in (self.archive or self.file, self.tacho_file) if name]


def unrepresented(entries: Sequence[Entry], present: Collection[str]) -> list[Entry]:
    """The entries whose class, bearing and condition have no file at all among those present."""
    covered = {(entry.label, entry.bearing, entry.condition) for entry in entries if entry.file in present}
    return [entry for entry in entries if (entry.label, entry.bearing, entry.condition) not in covered]
