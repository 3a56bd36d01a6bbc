"""The TFDS builder `ottawa`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import ClassVar

from jaxbearing.bearings import Geometry
from tfds_builders.builder import BearingBuilder, Selection, read_native_mat
from tfds_builders.catalogue import Entry, Original
from tfds_builders.download import get_json
from tfds_builders.errors import DatasetError
from tfds_builders.native import Signals, read_manifest
from tfds_builders.ottawa.parse import CHANNELS, parse, parse_csv

LABELS = {"H": "healthy", "I": "inner", "O": "outer", "B": "ball", "C": "cage"}
PAPER = ("H_1_0", "I_1_2", "O_6_2", "B_11_2", "C_16_2")
MANIFEST = read_manifest("ottawa/manifest.csv")
RELEASE = 5


def _entry(name: str) -> Entry:
    letter, bearing, _ = name.split("_")
    return Entry(
        file=f"{name}.mat",
        label=LABELS[letter],
        faults=() if letter == "H" else (LABELS[letter],),
        bearing=bearing,  # H_k_0 is bearing k before its fault
        condition="unloaded" if letter == "B" else "loaded",
        geometry=Geometry(8, 6.77, 28.50),
    )


class Ottawa(BearingBuilder):
    """Twenty bearings, each healthy, with a developing fault and faulty, from the University of Ottawa."""

    BUILDER_CONFIGS: ClassVar = [
        Selection("paper", description="One file of each of five classes.", entries=[*map(_entry, PAPER)]),
        Selection(
            "all", description="All 60 files.", entries=[_entry(Path(r["name"]).stem) for r in MANIFEST]
        ),
    ]
    CHANNELS = CHANNELS
    ORIGINALS: ClassVar = [Original(row["name"], row["sha256"], int(row["bytes"])) for row in MANIFEST]
    HOMEPAGE = "https://doi.org/10.17632/y2px5tg92h.5"
    FILES_URL = "https://data.mendeley.com/public-api/datasets/y2px5tg92h"
    LICENCE = "CC BY 4.0"
    CITATION = """@misc{uored_vafcls,
  author = {Sehri, Mert and Dumond, Patrick},
  title = {University of Ottawa Rolling-element Dataset -- Vibration and Acoustic Faults under Constant
           Load and Speed conditions (UORED-VAFCLS)},
  year = {2023},
  doi = {10.17632/y2px5tg92h.5}
}"""

    @cached_property
    def _listed(self) -> dict[str, str]:
        """The site's download addresses, by checksum."""
        classes = {PurePosixPath(original.path).parent.name for original in self.ORIGINALS}
        try:
            folders = get_json(f"{self.FILES_URL}/folders/{RELEASE}")
            details = [
                file["content_details"]
                for folder in [folder for folder in folders if folder["name"] in classes] or folders
                for file in get_json(f"{self.FILES_URL}/files", folder_id=folder["id"], version=RELEASE)
            ]
            return {detail["sha256_hash"]: detail["download_url"] for detail in details}
        except (KeyError, TypeError) as error:
            raise DatasetError(f"the list of files at {self.FILES_URL} has an unknown form") from error

    def _addresses(self, original: Original) -> Sequence[str]:
        return [self._listed[original.checksum]] if original.checksum in self._listed else []

    def _where(self, originals: Sequence[Original]) -> str:
        return f"{self.HOMEPAGE} (in '3_MatLab_Raw_Data_Files (.mat)')"

    def _recognise(self, path: Path) -> str | None:
        return f"{path.stem}.mat" if path.suffix.lower() in (".mat", ".csv") else None

    def _read(self, entry: Entry, path: Path) -> Signals | None:
        if path.suffix.lower() == ".csv":
            return parse_csv(path)
        # The parser goes by the published name, which an original found by its checksum may have lost.
        return read_native_mat(path, lambda variables, _: parse(variables, Path(entry.file)))
