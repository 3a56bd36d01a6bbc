"""WAV and FLAC files. Integer samples are scaled so that full scale is 1."""

import re
from pathlib import Path

import soundfile

from jaxbearing.data.readers.contents import Contents, Rate, check_size, check_width, notify


def read(path: Path) -> Contents:
    with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
        check_width(file.channels)
        precision = 8 if file.subtype in ("PCM_32", "DOUBLE") else 4
        check_size(file.frames * file.channels * precision)
        samples = file.read(file.frames, f"float{8 * precision}", always_2d=True)
        if re.search(r"data : \d+ \(should be", file.extra_info):
            notify(path, f"is not as long as its header says; read the {len(samples)} samples that are there")
    columns = {str(number): channel for number, channel in enumerate(samples.T, 1)}
    return Contents(columns, [Rate("its header", float(file.samplerate))], only_signals=True)
