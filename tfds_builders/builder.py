"""What the four builders share: the layout of an example, and how a dataset gets prepared."""

import dataclasses
import hashlib
import logging
import math
import re
import shutil
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter
from filelock import FileLock
from pymatreader import read_mat
from scipy.io.matlab import loadmat, matfile_version
from tqdm import tqdm

from jaxbearing.bearings import FAULT_TYPES, Geometry
from tfds_builders import download
from tfds_builders.catalogue import Entry, Original, unrepresented
from tfds_builders.errors import DatasetError, reading_prepared
from tfds_builders.messages import listing, notify
from tfds_builders.native import Signals
from tfds_builders.source import locate

SPLIT = "train"  # TFDS's name for a dataset that comes undivided
STATED_RATE = re.compile(r"(?i)fs|sr|sampl(e|ing)_?(rate|freq|frequency)")  # in a copy that was resampled
_published = partial(listing, limit=24, quote=False)  # a dataset's own names need no quotes


@dataclasses.dataclass(eq=False)
class Selection(tfds.core.BuilderConfig):
    """A config: some of a dataset's recordings, in their order."""

    entries: Sequence[Entry] = dataclasses.field(default=(), repr=False)
    left_out: Sequence[str] = ()  # files that would belong, each with its reason


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """These datasets are not in TFDS's cloud bucket, so it is not asked."""

    def read_from_directory(self, dataset_info_dir: Any) -> None:
        with reading_prepared(dataset_info_dir):
            super().read_from_directory(dataset_info_dir)
            self.metadata.load_metadata(dataset_info_dir)  # TFDS would let it be missing


def _is_signal(samples: np.ndarray) -> bool:
    return (
        samples.dtype.kind in "fiu" and samples.size > 0 and np.abs(samples).max() <= np.finfo(np.float32).max
    )


def _write_uncompressed(shard: Any, examples: Iterator[tuple[int, bytes]]) -> None:
    """Compression saves a tenth to a third of the room, and more than halves the speed of reading."""
    writer = ArrayRecordWriter(str(shard), "group_size:1,uncompressed")
    for _, example in examples:
        writer.write(example)
    writer.close()


def read_native_mat(path: Path, parse: Callable[[Mapping[str, Any], Path], Signals | None]) -> Signals | None:
    try:
        is_hdf5 = matfile_version(path)[0] == 2  # a copy saved again as version 7.3
        variables = read_mat(path) if is_hdf5 else loadmat(path, simplify_cells=True)
    except Exception as error:  # a damaged MAT file fails in many ways
        raise DatasetError(f"{path} is damaged or not a MAT file; get a fresh copy ({error})") from error
    signals = parse(variables, path)
    stated = [np.ravel(value) for name, value in variables.items() if STATED_RATE.fullmatch(name)]
    for rate in (float(value[0]) for value in stated if value.size == 1 and value.dtype.kind in "fiu"):
        if signals and signals.sample_rate and not math.isclose(rate, signals.sample_rate, rel_tol=1e-3):
            raise DatasetError(
                f"{path} states {rate:g} Hz, and the original is sampled at {signals.sample_rate:g} Hz; "
                "get the original, or load such copies as your own files"
            )
    return signals


class BearingBuilder(tfds.core.GeneratorBasedBuilder):
    """A dataset whose examples are whole recordings, from a download or from TFDS's `manual_dir`.

    A prepared folder never changes. What the originals give lies where TFDS looks for it. What any other
    files give lies under `local/`, in a folder named after their checksums, so it is never stale.
    """

    # Raise the version whenever the same files would give other examples.
    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "First release."}

    CHANNELS: ClassVar[tuple[str, ...]]
    ORIGINALS: ClassVar[Sequence[Original]]
    HOMEPAGE: ClassVar[str]
    CITATION: ClassVar[str]
    LICENCE: ClassVar[str]

    @abstractmethod
    def _addresses(self, original: Original) -> Sequence[str]:
        """Where to download a file, and its mirrors."""

    @abstractmethod
    def _read(self, entry: Entry, path: Path) -> Signals | None:
        """The signals of a recording, or None if the file has another layout."""

    def _recognise(self, path: Path) -> str | None:
        """The published name of the file that this one is a copy of."""
        return path.stem + path.suffix.lower()

    def _paths(self) -> Iterator[tuple[Entry, Path]]:
        """The selected recordings that are at hand, in order."""
        return ((entry, self._files[entry.file]) for entry in self._entries if entry.file in self._files)

    def _where(self, originals: Sequence[Original]) -> str:
        """Where a person can get these files."""
        return f"{self.HOMEPAGE} (the first is {self._addresses(originals[0])[0]})"

    def __init__(self, *, data_dir: str | Path | None = None, **kwargs: Any) -> None:
        # TFDS is about to set logging up unless the program has, and would call every notice a warning.
        logging.basicConfig(format="%(message)s")
        root = Path(data_dir or tfds.core.constants.get_default_data_dir()).expanduser().absolute()
        super().__init__(data_dir=root, **{"file_format": "array_record"} | kwargs)
        self._root, self._home = root, Path(self.data_dir)
        self._entries: Sequence[Entry] = self.builder_config.entries
        self._files: dict[str, Path] = {}
        self._source_checked = False

    def _info(self) -> tfds.core.DatasetInfo:
        samples = tfds.features.Tensor(shape=(None,), dtype=np.float32, encoding=tfds.features.Encoding.BYTES)
        labels = dict.fromkeys(entry.label for entry in self.builder_config.entries)
        features = {
            "channels": dict.fromkeys(self.CHANNELS, samples),  # empty where a recording lacks one
            "sample_rate": np.float32,
            "label": tfds.features.ClassLabel(names=list(labels)),
            "faults": dict.fromkeys(FAULT_TYPES, np.bool_),
            "bearing": tfds.features.Text(),
            "condition": tfds.features.Text(),
            "rpm": np.float32,  # NaN where the speed varies
            "geometry": {size.name: np.float32 for size in fields(Geometry)} | {"balls": np.int32},
            "file": tfds.features.Text(),
        }
        return _LocalInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.LICENCE,
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def is_prepared(self) -> bool:
        """False until `download_and_prepare` has run, or `tfds.data_source` would ignore its `manual_dir`."""
        return self._source_checked and super().is_prepared()

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        config = dataclasses.replace(
            download_config or tfds.download.DownloadConfig(), try_download_gcs=False
        )
        self._files = {}
        folder = self._use_source(Path(config.manual_dir).expanduser()) if config.manual_dir else self._home
        self._data_dir = str(folder)
        if not folder.exists() or config.download_mode.overwrite_dataset:
            (self._root / self.name).mkdir(parents=True, exist_ok=True)
            notify(self.name, f"preparing {folder}")
            with FileLock(self._root / self.name / ".lock"):
                for abandoned in folder.parent.glob("incomplete.*"):  # the lock shows that its run is dead
                    shutil.rmtree(abandoned)
                super().download_and_prepare(download_config=config, **kwargs)
        self.info.read_from_directory(self.data_dir)
        self._source_checked = True
        if self.builder_config.left_out:
            notify(self.name, f"leaving out {_published(self.builder_config.left_out)}")
        present = {recording["file"] for recording in self.info.metadata["recordings"]}
        if absent := [entry.file for entry in self._entries if entry.file not in present]:
            notify(self.name, f"going on without {_published(absent)}, which the source lacks")
        if extra := present - {entry.file for entry in self._entries}:
            notify(
                self.name,
                f"{folder} was prepared with {len(extra)} more files than its config now selects, and they "
                "are all used; delete that folder to get today's selection",
            )

    def _use_source(self, source: Path) -> Path:
        """Finds the files in a user's folder, and gives the folder for what they prepare."""
        wanted = {name for entry in self._entries for name in (entry.file, *entry.published_as)}
        memory = self._root / self.name / ".checksums"
        found = locate(source, wanted, originals=self.ORIGINALS, recognise=self._recognise, memory=memory)
        self._files = {name: copy.path for name, copy in found.items()}
        self._require([e.file for e in self._entries if e.file in found or e.archive in found], source)
        needed = {original.name: original.checksum for original in self._needed(self._entries)}
        checksums = {name: copy.checksum for name, copy in found.items()}
        if changed := [found[n].path.name for n in needed if n in found and checksums[n] != needed[n]]:
            notify(
                self.name,
                f"the checksum of {listing(changed, 8)} is not the original's; "
                "taking such files for copies that were saved again, but not resampled",
            )
        if checksums == needed:
            return self._home
        fingerprint = hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()[:16]
        return self._root / "local" / fingerprint / self._home.relative_to(self._root)

    def _needed(self, entries: Sequence[Entry]) -> list[Original]:
        by_name = {original.name: original for original in self.ORIGINALS}
        return [by_name[name] for name in dict.fromkeys(n for entry in entries for n in entry.published_as)]

    def _require(self, present: Collection[str], holder: Path | str) -> None:
        if lacking := unrepresented(self._entries, set(present)):
            originals = self._needed(lacking)
            raise DatasetError(
                f"{holder} lacks {self.name}'s {_published(o.path for o in originals)} "
                f"for {_published(e.label for e in lacking)}; get them from {self._where(originals)}"
            )

    def _download(self, folder: Path) -> None:
        needed = self._needed(self._entries)
        notify(self.name, f"downloading {len(needed)} files to {folder}. Licence: {self.LICENCE}")
        for original in tqdm(needed, desc="Downloading", unit="file", leave=False, disable=None):
            try:
                self._files[original.name] = download.fetch(original, self._addresses, folder)
            except DatasetError as error:
                rest = needed[len(self._files) :]
                raise DatasetError(
                    f"{error}. Try again, or get {_published(o.path for o in rest)} from "
                    f"{self._where(rest)}, put them in {folder} or give a folder with all files as the source"
                ) from error

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, dict[str, Any]]]]:
        if not self._files:
            self._download(Path(dl_manager.download_dir) / self.name)
        return {SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        # The labels are also listed apart, so that loading need not read every recording's samples.
        index: list[dict[str, Any]] = []
        self.info.metadata["recordings"] = index
        paths = tqdm(self._paths(), "Preparing", len(self._entries), unit="file", leave=False, disable=None)
        for entry, path in paths:
            signals = self._read(entry, path)
            if signals is None or self.CHANNELS[0] not in signals.channels:
                raise DatasetError(f"{path} is not laid out as {self.name}'s {entry.file}; get the original")
            if not all(map(_is_signal, signals.channels.values())):
                raise DatasetError(
                    f"{path} has a channel that is empty, not real or not finite; get the original"
                )
            channels = {name: samples.astype(np.float32) for name, samples in signals.channels.items()}
            facts = {
                **{key: getattr(entry, key) for key in ("file", "label", "bearing", "condition")},
                "sample_rate": signals.sample_rate,
                "geometry": asdict(entry.geometry),
            }
            index.append(facts | {"channels": list(channels), "faults": entry.faults, "rpm": signals.rpm})
            example = {
                "channels": dict.fromkeys(self.CHANNELS, np.empty(0, np.float32)) | channels,
                "faults": {fault: fault in entry.faults for fault in FAULT_TYPES},
                "rpm": signals.rpm or math.nan,
            }
            yield len(index), facts | example
        self._require([recording["file"] for recording in index], "the source")

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[tfds.core.SplitInfo]:
        """Writes each example as it comes; TFDS's own writer would gather a gigabyte of them first."""
        examples = self._split_generators(dl_manager)[SPLIT]
        template = self._get_filename_template(SPLIT)
        shard = template.sharded_filepath(shard_index=0, num_shards=1)
        serialise = self.info.features.serialize_example
        is_array_record = self.info.file_format is tfds.core.FileFormat.ARRAY_RECORD
        write = _write_uncompressed if is_array_record else self._example_writer().write
        write(shard, ((key, serialise(example)) for key, example in examples))
        lengths = [len(self.info.metadata["recordings"])]
        return [tfds.core.SplitInfo(SPLIT, lengths, shard.stat().length, filename_template=template)]

    # TFDS prints these two to standard output.
    def _log_download_bytes(self) -> None:
        pass

    def _log_download_done(self) -> None:
        pass
