"""Checked downloads that carry on from a broken transfer.

They use urllib, since Mendeley Data is reported to refuse the requests library.
"""

import json
import ssl
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPSHandler, Request, build_opener

import certifi
from tqdm import tqdm

from tfds_builders.catalogue import Original
from tfds_builders.errors import DatasetError
from tfds_builders.native import checksum

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (0, 1, 4)  # before each of an address's attempts in a row that bring nothing
CHUNK_BYTES = 2**16
MAX_BYTES = 2**30  # of a file whose size is not published
# Byte ranges count in the bytes sent, so those must not be compressed.
HEADERS = {"User-Agent": "jaxbearing", "Accept-Encoding": "identity"}


class TransferError(Exception):
    """The site or the network failed. The message says how."""


@cache
def _certificates() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # some installations of Python find none of the system's
    return context


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"the server answered {error.code}"
    reason = error.reason if isinstance(error, URLError) else error
    if isinstance(reason, ssl.SSLCertVerificationError):
        return "the server's certificate is not trusted"
    return (
        "the server did not answer in time" if isinstance(reason, TimeoutError) else "the connection failed"
    )


def _over_network(function: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps the network's errors apart from the disk's, since both are `OSError`."""
    try:
        return function(*arguments)
    except (OSError, HTTPException) as error:
        raise TransferError(_cause(error)) from error


def _open(url: str, start: int = 0) -> HTTPResponse:
    """From the byte `start` if the server can, and otherwise from the first."""
    if urlsplit(url).scheme not in ("http", "https"):  # urllib would also open local files
        raise TransferError("its address is not a web address")
    request = Request(url, headers=HEADERS | ({"Range": f"bytes={start}-"} if start else {}))
    opener = build_opener(HTTPSHandler(context=_certificates()))
    try:
        return _over_network(opener.open, request, None, TIMEOUT_SECONDS)
    except TransferError as error:
        if start and getattr(error.__cause__, "code", None) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return _open(url)
        raise


def get_json(url: str, **query: Any) -> Any:
    with _open(f"{url}?{urlencode(query)}" if query else url) as response:
        body = _over_network(response.read)
    try:
        return json.loads(body)
    except ValueError:
        raise TransferError("the server's answer is not JSON") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, partial: Path, original: Original) -> None:
    """Adds to `partial` what it lacks."""
    with _open(url, _size(partial)) as response:
        is_resumed = response.status == HTTPStatus.PARTIAL_CONTENT
        progress = tqdm(
            desc=original.name, total=response.length, unit="B", unit_scale=True, leave=False, disable=None
        )
        with progress, partial.open("ab" if is_resumed else "wb") as file:
            # `read1` hands over what has arrived, where `read` would lose it to a timeout.
            while chunk := _over_network(response.read1, CHUNK_BYTES):
                progress.update(file.write(chunk))
                if file.tell() > (original.size or MAX_BYTES):
                    return  # it cannot be the file, as its checksum will show
        missing = (original.size or 0) - _size(partial) if response.length is None else response.length
        if missing > 0:
            raise TransferError("the connection broke off")


def _listed(original: Original, addresses: Callable[[Original], Sequence[str]]) -> Sequence[str]:
    for pause in PAUSES_SECONDS:
        time.sleep(pause)
        try:
            return addresses(original)
        except TransferError as error:
            cause = error
    raise DatasetError(f"could not download {original.name}: {cause} for the list of files")


def fetch(original: Original, addresses: Callable[[Original], Sequence[str]], folder: Path) -> Path:
    """The file in `folder`, downloaded from one of its addresses unless a sound copy is already there.

    The addresses take turns. One that brings new bytes is asked again at once, however often it breaks off.
    """

    def is_sound(path: Path) -> bool:
        return path.exists() and checksum(path, git_blob=original.is_git_blob) == original.checksum

    target, partial = folder / original.name, folder / f"{original.name}.part"
    if is_sound(target):
        return target
    folder.mkdir(parents=True, exist_ok=True)
    urls = _listed(original, addresses)
    failures: Counter[str] = Counter()  # since the address last brought new bytes
    wrong_files: Counter[str] = Counter()
    causes, furthest = {}, _size(partial)
    while usable := [url for url in urls if failures[url] + wrong_files[url] < len(PAUSES_SECONDS)]:
        url = min(usable, key=lambda url: failures[url] + wrong_files[url])
        time.sleep(PAUSES_SECONDS[failures[url] + wrong_files[url]])
        try:
            _transfer(url, partial, original)
        except TransferError as error:
            causes[url] = str(error)
            failures[url] = 0 if _size(partial) > furthest else failures[url] + 1
            furthest = max(furthest, _size(partial))
            continue
        if is_sound(partial):
            return partial.replace(target)
        partial.unlink()
        causes[url], furthest = "what arrived has the wrong checksum", 0
        wrong_files[url] += 1
    told = [f"at {urlsplit(url).netloc}, {cause}" if urls[1:] else cause for url, cause in causes.items()]
    raise DatasetError(f"could not download {original.name}: {'; '.join(told) or 'it is no longer listed'}")
