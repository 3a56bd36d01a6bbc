"""The TFDS builder `cwru`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from pymatreader import whosmat

from tfds_builders.builder import BearingBuilder, Selection, read_native_mat
from tfds_builders.catalogue import SKF_6203, SKF_6205, Entry, Original
from tfds_builders.cwru.parse import CHANNELS, Record, identify, parse, records
from tfds_builders.native import Signals
from tfds_builders.resampling import resample

LOW_RATE, HIGH_RATE = 12_000, 48_000
FAN_END_OUTER = {309, 310, 311, 312, 315, 316, 317, 318}  # no one clock position covers all four loads


def _entry(record: Record) -> Entry:
    healthy = record.fault == "normal"
    label = "normal" if healthy else f"{record.fault}-{record.mils:03}"
    return Entry(
        file=f"{record.number}.mat",
        label=f"fan-{label}" if record.end == "FE" else label,
        faults=() if healthy else (record.fault,),
        bearing=label if healthy else f"{record.end}-{label}",
        condition=f"{record.load} hp",
        geometry=SKF_6203 if record.end == "FE" else SKF_6205,
    )


def _in_benchmark(record: Record) -> bool:
    """One 12 kHz file for each end, fault type, size up to 21 mil, and load."""
    if record.sample_rate != LOW_RATE or record.mils > 21:
        return False
    if record.end == "FE" and record.fault == "outer" and record.mils > 7:
        return record.number in FAN_END_OUTER
    return record.position in ("", "6:00")


def _in_nine_classes(record: Record) -> bool:
    return record.end == "DE" and _in_benchmark(record)


def _in_ten_classes(record: Record) -> bool:
    return record.fault == "normal" or _in_nine_classes(record)


def _selection(name: str, description: str, keep: Callable[[Record], bool]) -> Selection:
    return Selection(name, description=description, entries=[*map(_entry, filter(keep, records().values()))])


class Cwru(BearingBuilder):
    """Seeded faults in the bearings of a 2 hp motor, from Case Western Reserve University."""

    BUILDER_CONFIGS: ClassVar = [
        _selection(
            "paper", "Ten classes at 0 hp.", lambda record: _in_ten_classes(record) and not record.load
        ),
        _selection("all_loads", "The ten classes at 0 to 3 hp.", _in_ten_classes),
        _selection("faults_all_loads", "The nine fault classes at 0 to 3 hp.", _in_nine_classes),
        _selection("unseen_bearings", "The 72 files of the unseen-bearing benchmark.", _in_benchmark),
        _selection("all", "All 161 files, at 12 kHz.", lambda record: True),
        _selection("48k", "The 48 kHz files, at that rate.", lambda record: record.sample_rate == HIGH_RATE),
    ]
    CHANNELS = CHANNELS
    ORIGINALS: ClassVar = [Original(f"{r.number}.mat", r.sha256, r.size) for r in records().values()]
    HOMEPAGE = "https://engineering.case.edu/bearingdatacenter"
    FILES_URL = "https://engineering.case.edu/sites/default/files"
    LICENCE = "none stated"
    CITATION = """@misc{cwru,
  title = {Case Western Reserve University Bearing Data Center},
  url = {https://engineering.case.edu/bearingdatacenter}
}"""

    def _addresses(self, original: Original) -> Sequence[str]:
        return [f"{self.FILES_URL}/{original.name}"]

    def _recognise(self, path: Path) -> str | None:
        if path.suffix.lower() != ".mat":
            return None
        try:
            record = identify([name for name, *_ in whosmat(path)], path)
        except Exception:  # damaged: go by its name, and reading it will say so
            record = None
        return f"{record.number}.mat" if record else super()._recognise(path)

    def _read(self, entry: Entry, path: Path) -> Signals | None:
        signals = read_native_mat(path, parse)
        if signals is None or signals.sample_rate is None:
            return None
        if signals.sample_rate == LOW_RATE or self.builder_config.name == "48k":
            return signals
        channels = {name: resample(x, 1, HIGH_RATE // LOW_RATE) for name, x in signals.channels.items()}
        return Signals(channels, float(LOW_RATE), signals.rpm)
