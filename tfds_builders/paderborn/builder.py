"""The TFDS builder `paderborn`."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from jaxbearing.bearings import Geometry
from tfds_builders.builder import BearingBuilder, Selection, read_native_mat
from tfds_builders.catalogue import Entry, Original
from tfds_builders.native import Signals, read_manifest
from tfds_builders.paderborn.archive import require_unrar, unpack
from tfds_builders.paderborn.parse import CHANNELS, parse

MANIFEST = read_manifest("paderborn/manifest.csv")
BEARINGS = [Path(row["name"]).stem for row in MANIFEST]
PAPER = ["K001", "K002", "KA15", "KA16", "KA30", "KI16", "KI18", "KI21"]
HEALTHY = ["K001", "K002", "K003", "K004", "K005", "K006"]
REAL_DAMAGE = ["KA04", "KA15", "KA16", "KA22", "KA30", "KI04", "KI14", "KI16", "KI17", "KI18", "KI21"]
SMALLER_PITCH = {"KA04", "KA15", "KI16", "KI21", "KB24", "KB27"}
FAULTS = {"0": (), "A": ("outer",), "I": ("inner",), "B": ("inner", "outer")}  # by a code's second character
CONDITIONS = ("N15_M07_F10", "N09_M07_F10", "N15_M01_F10", "N15_M07_F04")
LEFT_OUT = {
    "N15_M01_F10_KA08_2.mat": "corrupt in the official archive",
    "N09_M07_F10_KA04_18.mat": "a duplicate of run 17",
    "N15_M07_F04_KA04_19.mat": "a duplicate of run 5",
    "N15_M07_F04_KA04_15.mat": "a duplicate of run 6",
    "N15_M07_F04_KA04_20.mat": "a duplicate of run 6",
}


def _selection(name: str, description: str, bearings: Sequence[str], conditions: Sequence[str]) -> Selection:
    """The paper's classes are its bearings; elsewhere they are the fault types."""
    entries = [
        Entry(
            file=f"{condition}_{code}_{run}.mat",
            label=code if bearings is PAPER else "+".join(FAULTS[code[1]]) or "healthy",
            faults=FAULTS[code[1]],
            bearing=code,
            condition=condition,
            geometry=Geometry(8, 6.75, 28.55 if code in SMALLER_PITCH else 29.05),
            archive=f"{code}.rar",
        )
        for code, condition, run in product(bearings, conditions, range(1, 21))
    ]
    return Selection(
        name,
        description=description,
        entries=[entry for entry in entries if entry.file not in LEFT_OUT],
        left_out=[f"{entry.file} ({LEFT_OUT[entry.file]})" for entry in entries if entry.file in LEFT_OUT],
    )


class Paderborn(BearingBuilder):
    """Vibration and motor current of 32 bearings, from Paderborn University's KAt-DataCenter."""

    BUILDER_CONFIGS: ClassVar = [
        _selection("paper", "Eight bearings at one condition.", PAPER, CONDITIONS[:1]),
        _selection("all_conditions", "The eight bearings at all four conditions.", PAPER, CONDITIONS),
        _selection(
            "unseen_bearings", "17 bearings, healthy or really damaged.", HEALTHY + REAL_DAMAGE, CONDITIONS
        ),
        _selection("all", "All 32 bearings.", BEARINGS, CONDITIONS),
    ]
    CHANNELS = CHANNELS
    ORIGINALS: ClassVar = [Original(row["name"], row["sha256"], int(row["bytes"])) for row in MANIFEST]
    HOMEPAGE = "https://groups.uni-paderborn.de/kat/BearingDataCenter"
    FILES_URL = HOMEPAGE
    MIRROR_URL = "https://zenodo.org/records/15845309/files"
    LICENCE = "CC BY-NC 4.0"
    CITATION = """@inproceedings{lessmeier2016,
  author = {Lessmeier, Christian and Kimotho, James Kuria and Zimmer, Detmar and Sextro, Walter},
  title = {Condition Monitoring of Bearing Damage in Electromechanical Drive Systems by Using Motor Current
           Signals of Electric Motors: A Benchmark Data Set for Data-Driven Classification},
  booktitle = {European Conference of the Prognostics and Health Management Society},
  year = {2016}
}"""

    def _addresses(self, original: Original) -> Sequence[str]:
        sites = [self.FILES_URL] if original.name == "KA08.rar" else [self.FILES_URL, self.MIRROR_URL]
        return [f"{site}/{original.name}" for site in sites]

    def _download(self, folder: Path) -> None:
        require_unrar(self.HOMEPAGE)
        super()._download(folder)

    def _paths(self) -> Iterator[tuple[Entry, Path]]:
        """Unpacked files where there are any, and the rest from one archive at a time."""
        for archive, group in groupby(self._entries, lambda entry: entry.archive):
            entries = list(group)
            with TemporaryDirectory(dir=self.data_dir) as scratch:
                packed = {entry.file for entry in entries if entry.file not in self._files}
                if packed and archive in self._files:
                    require_unrar(self.HOMEPAGE)
                    unpack(self._files[archive], packed, Path(scratch))
                paths = ((entry, self._files.get(entry.file, Path(scratch, entry.file))) for entry in entries)
                yield from ((entry, path) for entry, path in paths if path.exists())

    def _read(self, entry: Entry, path: Path) -> Signals | None:
        return read_native_mat(path, parse)
