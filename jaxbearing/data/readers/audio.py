"""WAV and FLAC files. Integer samples are scaled so that full scale is 1."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from jaxbearing.data.readers.contents import Contents, Rate, Request, check_size, check_width, notify
from jaxbearing.data.readers.formats import not_read
from jaxbearing.data.readers.stored import Column, columns_of

CHUNK = struct.Struct("<4sI")  # the name and the size that start each part of a WAV file
FIRST_CHUNK = 12
MOST_CHUNKS = 100
LONGEST_PADDING = 1024  # bytes that may follow the last chunk and be no samples


def read(path: Path, request: Request) -> list[Contents]:
    size_field = _stale_size_field(path)
    with _opened(path, size_field) as file:
        length, width, sample_rate = file.frames, file.channels, float(file.samplerate)
        precision = 8 if file.subtype in ("PCM_32", "DOUBLE") else 4
        check_width(width)
        check_size(length * width * precision)
        if size_field or re.search(r"data : \d+ \(should be", file.extra_info):
            notify(path, f"is not as long as its header says; read the {length} samples that are there")
    read_rows = partial(_read_rows, path, size_field, f"float{8 * precision}")
    channels: list[Column] = (
        columns_of(read_rows, length, width) if request.stream else [*read_rows(0, length).T]
    )
    columns = {str(number): channel for number, channel in enumerate(channels, 1)}
    return [Contents(columns, [Rate("its header", sample_rate)], only_signals=True)]


def _read_rows(path: Path, size_field: int | None, dtype: str, start: int, stop: int) -> np.ndarray:
    with _opened(path, size_field) as file:
        if start:
            file.seek(start)
        return file.read(stop - start, dtype, always_2d=True)


@contextmanager
def _opened(path: Path, size_field: int | None) -> Iterator[soundfile.SoundFile]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        if size_field:  # corrected in a private view of the file, which stays as it is
            stream = stack.enter_context(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
            struct.pack_into("<I", stream, size_field, len(stream) - size_field - 4)
        try:
            file = stack.enter_context(soundfile.SoundFile(stream))
        except soundfile.LibsndfileError as error:
            if "fmt " in error.error_string or "unimplemented" in error.error_string:
                raise not_read("a WAV file in an unknown encoding", "save it as PCM or floats") from None
            raise
        yield file


def _stale_size_field(path: Path) -> int | None:
    """Where the size of the samples lies, if a recorder stopped before it could write the final one."""
    with path.open("rb") as file:
        if not file.read(FIRST_CHUNK).startswith(b"RIFF"):
            return None
        for _ in range(MOST_CHUNKS):
            start = file.tell()
            if len(header := file.read(CHUNK.size)) < CHUNK.size:
                break
            name, size = CHUNK.unpack(header)
            file.seek(size + size % 2, 1)
            if name == b"data":
                rest = file.read(LONGEST_PADDING + 1)
                is_metadata = re.match(rb"\0?([\w ]{4}...\0|ID3|TAG)", rest, re.DOTALL)
                is_samples = len(rest) > LONGEST_PADDING if size else bool(rest)
                return start + 4 if is_samples and not is_metadata else None
    return None
