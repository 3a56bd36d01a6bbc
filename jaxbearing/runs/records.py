"""The runner's folder: `NAME.json` for each finished run, and a sub-folder of checkpoints for the others."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec

from jaxbearing.evaluation.results import to_json
from jaxbearing.files import write_whole
from jaxbearing.runs.folder import folders_of
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.run import Record, Run
from jaxbearing.training.parallel import from_first_process, is_first_process

Earlier = Callable[[Any], Any]  # finds a run's record in the layout of an earlier release, or gives None

_writing = Lock()  # `write_whole` allows one writer to a folder.


@dataclass(frozen=True)
class _Finished:
    identity: Identity
    record: Any


def _name(identity: Identity) -> tuple[str, str]:
    """A digest of the settings and the data, and one of the code. The first holds across releases."""
    parts = [identity.settings, identity.data_sha256], [identity.release, identity.code]
    settings, code = (hashlib.sha256(to_json(part).encode()).hexdigest() for part in parts)
    return settings[:16], code[:8]


def checkpoints_of(run: Run, folder: Path) -> Path:
    return next(folders_of(run.training.identity, folder), folder / "-".join(_name(run.identity)))


def store_record(run: Run, record: Any, folder: Path | None) -> None:
    if folder and is_first_process():
        path = folder / f"{'-'.join(_name(run.identity))}.json"
        with _writing:
            folder.mkdir(exist_ok=True)
            write_whole(path, to_json(_Finished(run.identity, record)))


def stored_record(run: Run[Record, Any], folder: Path, earlier: Earlier) -> Record | None:
    """The first process looks, and tells the others."""
    record = _find(run, folder, earlier) if is_first_process() else None
    shared = json.loads(from_first_process(to_json(record).encode()))
    return shared and msgspec.convert(shared, run.record_type)


def _find(run: Run[Record, Any], folder: Path, earlier: Earlier) -> Record | None:
    paths = sorted(folder.glob(f"{_name(run.identity)[0]}-*.json"))
    for path in paths:
        try:
            finished = msgspec.convert(json.loads(path.read_bytes()), _Finished)
            if not run.identity.difference_from(finished.identity):
                return msgspec.convert(finished.record, run.record_type)
        except ValueError:
            continue  # It was damaged after it was written, and so the run is made again.
    # An earlier release's record is stored with today's code, so that a later edit makes it stale too.
    record = None if paths else earlier(run)
    if record is not None:
        store_record(run, record, folder)
    return record
