"""People's own labelled files as a dataset: a folder with one sub-folder per class, or a manifest."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from jaxbearing.data.manifest import Entry, draft_manifest, read_manifest
from jaxbearing.data.readers import read, timing
from jaxbearing.data.readers.contents import NoSignalError, Rate, listing, notify
from jaxbearing.data.recording import Channels, LazyChannels, Recording
from jaxbearing.errors import DataError, printable

MANIFEST = "manifest.csv"
# What systems and editors leave behind, and what explains a folder.
CLUTTER = re.compile(
    r"(?i)(\.|~\$).*|__\w+__|__MACOSX|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.\w+)?|.*\.tdms_index"
)
DOCUMENT = re.compile(
    r"\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|svg|fig|py|m|ipynb|json|ya?ml|toml|ini)"
)
SIDES = {"train", "training", "test", "testing", "val", "valid", "validation"}


class UnlabelledFolderError(DataError):
    """A folder has files but no classes. The lines after the message's first are a manifest for it."""

    def __str__(self) -> str:
        return "\n".join(map(printable, self.args[0].split("\n")))


def read_collection(
    source: str | os.PathLike[str], *, sample_rate: float | None = None, prefer: Sequence[str] = ()
) -> list[Recording]:
    """Read labelled recordings.

    Args:
        source: A folder with one sub-folder per class, a CSV manifest, or a folder that holds `manifest.csv`.
        sample_rate: In Hz, of every file. A file or a manifest that gives another is refused.
        prefer: Where a file has signals at several rates or times, the channels whose group is read.

    Raises:
        DataError: A file cannot be read, has no class, or repeats another's samples.
    """
    source = Path(source).expanduser()
    if not source.exists():
        raise DataError(f"{source}: no such folder or manifest")
    entries = _folder_entries(source) if source.is_dir() else read_manifest(source)
    _refuse_respellings(entries)
    recordings = []
    seen: dict[object, Entry] = {}
    for entry in entries:
        recording = _read_entry(entry, sample_rate, prefer)
        for identity in ((entry.path.resolve(), entry.rows), _fingerprint(recording)):
            if (first := seen.setdefault(identity, entry)) is not entry:
                raise DataError(
                    f"{entry.place}{entry.path} ({entry.label}) is the same recording as {first.path} "
                    f"({first.label}), and would leak between training and test; keep one of them"
                )
        load = partial(_read_again, entry, sample_rate, prefer, _stamp(entry.path), Path.cwd())
        channels = LazyChannels.forgetting(recording.channels, load)
        recordings.append(dataclasses.replace(recording, channels=channels))
    return recordings


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _read_again(
    entry: Entry, sample_rate: float | None, prefer: Sequence[str], stamp: tuple[int, int], cwd: Path
) -> Channels:
    path = cwd / entry.path
    if not path.exists() or _stamp(path) != stamp:
        raise DataError(f"{entry.path} has changed or gone since it was first read: read the files again")
    return _read_entry(dataclasses.replace(entry, path=path), sample_rate, prefer).channels


def _read_entry(entry: Entry, sample_rate: float | None, prefer: Sequence[str]) -> Recording:
    try:
        given = {"the manifest": entry.sample_rate, "the rate given": sample_rate}
        if entry.sample_rate and sample_rate:
            timing.settle([Rate(source, hertz) for source, hertz in given.items() if hertz])
        recording = read(
            entry.path,
            sample_rate=entry.sample_rate or sample_rate,
            channels=[entry.channel] if entry.channel else [],
            prefer=prefer,
            rows=entry.rows,
        )
    except DataError as error:
        raise DataError(f"{entry.place}{error}") from error.__cause__
    facts = {key: getattr(entry, key) for key in ("label", "bearing", "condition", "geometry")}
    return dataclasses.replace(recording, rpm=entry.rpm or recording.rpm, **facts)


def _fingerprint(recording: Recording) -> bytes:
    """Of the first channel that is not dead, so that a copy in another format or precision matches too."""
    channels = list(recording.channels.values())
    samples = next((samples for samples in channels if samples.min() < samples.max()), channels[0])
    has_offset = abs(samples[0]) > 1e3 * np.ptp(samples) > 0
    return hashlib.sha256((samples - samples[0] * has_offset).astype(np.float32).tobytes()).digest()


def _refuse_respellings(entries: list[Entry]) -> None:
    """`Inner` beside `inner` would split a class in two, and `B1` beside `b1` would leak a bearing."""
    for role in ("label", "bearing", "condition"):
        spellings: dict[str, str] = {}
        for entry in entries:
            name = getattr(entry, role) or ""
            if (first := spellings.setdefault(" ".join(name.casefold().split()), name)) != name:
                raise DataError(
                    f"{entry.place}the {role} {name!r} is also spelled {first!r}; use one spelling"
                )


def _folder_entries(folder: Path) -> list[Entry]:
    children = _children(folder)
    if manifest := next((child for child in children if child.name.lower() == MANIFEST), None):
        entries = read_manifest(manifest)
        listed = {path.resolve() for path in (manifest, *(entry.path for entry in entries))}
        files = _data_files([folder], set())
        if unlisted := [path.relative_to(folder) for path in files if path.resolve() not in listed]:
            notify(manifest, f"does not list {listing(unlisted)}; these are left out")
        return entries

    classes = {child: list(_data_files([child], {folder.resolve()})) for child in children if child.is_dir()}
    loose = list(_data_files([child for child in children if child not in classes], set()))
    if loose and not any(classes.values()):
        raise UnlabelledFolderError(
            f"{folder}: has no sub-folder per class. Check the labels in this draft, save it as "
            f"{folder / MANIFEST}, and run again:\n{draft_manifest(loose)}"
        )
    if loose:
        raise DataError(
            f"{folder}: no class holds {listing([path.name for path in loose])}; move each file into "
            "its class's sub-folder or out of the folder, or if it is a manifest, give its path"
        )
    if not classes:
        raise DataError(f"{folder}: has no recordings; put each class's files in a sub-folder named after it")
    if empty := [child.name for child, files in classes.items() if not files]:
        raise DataError(
            f"{folder}: no recordings are in {listing(empty)}; add some, or remove the sub-folder"
        )
    if {child.name.lower() for child in classes} <= SIDES:
        raise DataError(
            f"{folder}: its sub-folders are sides of a split, not classes; give one of them, or a manifest"
        )
    return [Entry(path, child.name) for child, files in classes.items() for path in files]


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not CLUTTER.fullmatch(child.name))


def _data_files(paths: list[Path], above: set[Path]) -> Iterator[Path]:
    """The files in and below these paths that are meant as recordings. Links are followed, not in circles."""
    for path in paths:
        if path.is_dir():
            if path.resolve() not in above:
                yield from _data_files(_children(path), above | {path.resolve()})
        elif DOCUMENT.fullmatch(path.suffix.lower()) or _is_prose(path):
            notify(path, "is not a recording, and is left out")
        else:
            yield path


def _is_prose(path: Path) -> bool:
    if path.suffix.lower() in ("", ".txt", ".log") and path.stat().st_size < 2**14:
        try:
            read(path)
        except DataError as error:
            return isinstance(error, NoSignalError)
    return False
