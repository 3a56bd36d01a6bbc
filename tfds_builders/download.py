"""Checked downloads. Pooch makes each transfer; carrying on from a broken one is not part of it."""

import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import pooch
import requests
from tqdm import tqdm

from tfds_builders.catalogue import Original
from tfds_builders.errors import DatasetError
from tfds_builders.native import checksum

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (0, 1, 4)  # before each attempt
# Byte ranges count in the bytes sent, so those must not be compressed.
HEADERS = {"User-Agent": "jaxbearing", "Accept-Encoding": "identity"}


def get_json(url: str, **query: Any) -> Any:
    response = requests.get(url, query, headers=HEADERS, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.json()


def _transfer(url: str, partial: Path, original: Original) -> None:
    """Adds to `partial` what it lacks."""
    with partial.open("ab") as file:

        def start_over_unless_resumed(response: requests.Response, **_: Any) -> None:
            if response.status_code in (HTTPStatus.OK, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
                file.truncate(0)

        headers = HEADERS | ({"Range": f"bytes={file.tell()}-"} if file.tell() else {})
        with tqdm(desc=original.name, total=1, unit="B", unit_scale=True, leave=False, disable=None) as bar:
            pooch.HTTPDownloader(
                progressbar=bar,
                chunk_size=2**16,
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                hooks={"response": start_over_unless_resumed},
            )(url, file, None)


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    return (
        "the server did not answer in time"
        if isinstance(error, requests.Timeout)
        else "the connection failed"
    )


def fetch(original: Original, addresses: Callable[[Original], Sequence[str]], folder: Path) -> Path:
    """The file in `folder`, downloaded from one of its addresses unless a sound copy is already there."""

    def sound(path: Path) -> bool:
        return path.exists() and checksum(path, git_blob=original.is_git_blob) == original.checksum

    target, partial = folder / original.name, folder / f"{original.name}.part"
    if sound(target):
        return target
    folder.mkdir(parents=True, exist_ok=True)
    cause = "it is no longer listed"
    for attempt, pause in enumerate(PAUSES_SECONDS):
        time.sleep(pause)
        try:
            if urls := addresses(original):
                _transfer(urls[attempt % len(urls)], partial, original)
                if sound(partial):
                    return partial.replace(target)
                partial.unlink()
                cause = "what arrived has the wrong checksum"
        except requests.RequestException as error:
            cause = _cause(error)
    raise DatasetError(f"could not download {original.name}: {cause}")
