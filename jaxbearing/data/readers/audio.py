"""WAV and FLAC files. Integer samples are scaled so that full scale is 1."""

import re
from functools import partial
from pathlib import Path

import soundfile

from jaxbearing.data.readers.contents import Contents, Excerpts, Rate, check_size, check_width, notify


def _precision(file: soundfile.SoundFile) -> int:
    return 8 if file.subtype in ("PCM_32", "DOUBLE") else 4


def read(path: Path) -> Contents:
    length, read_rows = excerpts(path)
    return read_rows(range(length))


def excerpts(path: Path) -> Excerpts:
    with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
        check_width(file.channels)
        check_size(file.frames * file.channels * _precision(file))
        if re.search(r"data : \d+ \(should be", file.extra_info):
            notify(path, f"is not as long as its header says; read the {file.frames} samples that are there")
        return Excerpts(file.frames, partial(_read_rows, path))


def _read_rows(path: Path, rows: range) -> Contents:
    with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
        if rows.start:
            file.seek(rows.start)
        samples = file.read(len(rows), f"float{8 * _precision(file)}", always_2d=True)
    columns = {str(number): channel for number, channel in enumerate(samples.T, 1)}
    return Contents(columns, [Rate("its header", float(file.samplerate))], only_signals=True)
