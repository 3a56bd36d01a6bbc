"""The TFDS builder `sq`."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import ClassVar
from urllib.parse import quote

from tfds_builders.builder import BearingBuilder, Selection
from tfds_builders.catalogue import SKF_6203, Entry, Original
from tfds_builders.errors import DatasetError
from tfds_builders.native import Signals, read_manifest
from tfds_builders.sq.parse import CHANNELS, parse

CONSTANT_REPOSITORY = "Lvhaixin/SQdataset/21b84f02d36407cb7623514b58a05f3cf3efba98"
VARIABLE_REPOSITORY = (
    "sliu7102/SQ-dataset-with-variable-speed-for-fault-diagnosis/17b12f306699b94a750ad638d80e97c7508a5911"
)
CONSTANT = [row for row in read_manifest("sq/constant.csv") if row["channel"] == "2"]
AT_29_HZ = sorted((row for row in CONSTANT if row["speed_nominal_hz"] == "29"), key=lambda row: row["path"])
FIRST_AT_29_HZ = [next(rows) for _, rows in groupby(AT_29_HZ, lambda row: row["class"])]
VARIABLE = read_manifest("sq/variable.csv")
STATED_RPM = {Path(row["path"]).name: round(60 * float(row["speed_stated_hz"]), 1) for row in CONSTANT}


def _entry(row: dict[str, str]) -> Entry:
    """The label is the folder's: `Inner_1` or `IF_1`, and so on."""
    path, speed = PurePosixPath(row["path"]), row.get("speed_nominal_hz")
    fault = {"I": "inner", "O": "outer"}.get(path.parent.name[0])
    label = f"{fault}-{path.parent.name[-1]}" if fault else "normal"
    return Entry(
        file=path.name,
        label=label,
        faults=(fault,) if fault else (),
        bearing=label,
        condition=f"{speed} Hz" if speed else "variable speed",
        geometry=SKF_6203,  # assumed: the bearing is NSK's 6203, whose geometry is not given
        tacho_file=None if speed else path.name.replace("_ch2", "_ch3"),
    )


def _selection(name: str, description: str, rows: list[dict[str, str]]) -> Selection:
    entries = sorted(map(_entry, rows), key=lambda entry: (entry.faults, entry.label))
    return Selection(name, description=description, entries=entries)


class Sq(BearingBuilder):
    """Inner and outer faults of three sizes on a SpectraQuest rig, from Xi'an Jiaotong University."""

    BUILDER_CONFIGS: ClassVar = [
        _selection("paper", "The first record of each of the seven classes at 29 Hz.", FIRST_AT_29_HZ),
        _selection("29hz", "All three records of each class at 29 Hz.", AT_29_HZ),
        _selection("all", "The four constant speeds.", CONSTANT),
        _selection("variable", "Run-ups and run-downs.", [r for r in VARIABLE if "_ch2" in r["path"]]),
    ]
    CHANNELS = tuple(CHANNELS.values())
    ORIGINALS: ClassVar = [
        *(Original(row["path"], row["git_blob_sha1"]) for row in CONSTANT),
        *(Original(row["path"], row["sha256"], int(row["bytes"])) for row in VARIABLE),
    ]
    HOMEPAGE = "https://github.com/Lvhaixin/SQdataset"
    FILES_URL = "https://raw.githubusercontent.com"
    LICENCE = "none stated"
    CITATION = """@misc{sq_constant_speed,
  title = {SQ dataset},
  howpublished = {Xi'an Jiaotong University},
  url = {https://github.com/Lvhaixin/SQdataset}
}
@article{sq_variable_speed,
  author = {Liu and others},
  journal = {Mechanical Systems and Signal Processing},
  volume = {189},
  pages = {110071},
  year = {2023},
  url = {https://github.com/sliu7102/SQ-dataset-with-variable-speed-for-fault-diagnosis}
}"""

    def _addresses(self, original: Original) -> Sequence[str]:
        repository = CONSTANT_REPOSITORY if original.name in STATED_RPM else VARIABLE_REPOSITORY
        return [f"{self.FILES_URL}/{repository}/{quote(original.path)}"]

    def _read(self, entry: Entry, path: Path) -> Signals | None:
        if (signals := parse(path)) is None:
            return None
        if entry.tacho_file in self._files:
            tacho = parse(self._files[entry.tacho_file])
            if tacho is None or "tacho" not in tacho.channels:
                raise DatasetError(
                    f"{self._files[entry.tacho_file]} is not an SQ tacho file; get the original"
                )
            signals.channels.update(tacho.channels)
        return signals._replace(rpm=STATED_RPM.get(entry.file))
