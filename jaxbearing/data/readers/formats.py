"""Tells a file's format from its first bytes, and names the formats that are not read."""

import importlib
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from jaxbearing.data.readers.contents import GZIP, Contents, Request, check_size
from jaxbearing.errors import DataError

START_BYTES = 1024
HDF5 = rb"\x89HDF\r\n\x1a\n"
ZIP = b"PK\x03\x04"
# A version 4 MAT file starts with its first variable's type, rows, columns, whether complex and name length.
MAT_4 = rb"[\x00-\x35]\0\0\0.{8}[\0\1]\0\0\0[^\0]\0\0\0|\0\0[\x03\x04].{9}\0\0\0[\0\1]\0\0\0[^\0]"
# Each reader's module, which is imported on first use.
SIGNATURES = {
    "matlab": rb"MATLAB [57]|" + MAT_4,
    "hdf5": rb"(.{512})?" + HDF5,
    "npy": rb"\x93NUMPY",
    "audio": rb"(RIFF|RIFX|RF64).{4}WAVE|fLaC",
    "tdms": rb"TDSm",
    "parquet": rb"PAR1\x15",
    "workbook": rb"\xd0\xcf\x11\xe0",
    # A dataset's delimiter and number, and then more than another row of a column of integers.
    "uff": rb"(\xef\xbb\xbf)?\s*    -1\s+\d{1,4}(b |\s+(?![-\d]+\s*[\r\n])\S)",
    "text": re.escape(GZIP),
}
SUFFIXES = {".uff": "uff", ".unv": "uff"}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
ARCHIVES = {
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\0 ]",
    "compressed with bzip2": rb"BZh\d1AY",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
}
NOT_READ = {
    "an ASAM MDF file": rb"(MDF {5}|UnFinMF )\d",
    "a TDMS index, without the samples": rb"TDSh",
    "an EBML file, such as an enDAQ IDE recording": rb"\x1a\x45\xdf\xa3",
    "a classic NetCDF file": rb"CDF[\1\2\5]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "an SQLite database": rb"SQLite format 3",
    "a Python pickle, which could run code": rb"\x80[\2-\5]",
    "an MP3 file": rb"ID3[\2-\4]|\xff[\xfb\xf3\xf2]",
    "an MP4 or M4A file": rb"\0.{3}ftyp",
    "an Ogg file": rb"OggS\0",
    "an AIFF file": rb"FORM.{4}AIF",
    "a PDF document": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
EXPORT = "export it as CSV, WAV, MAT, TDMS, UFF 58, HDF5 or Parquet"


def not_read(what: str, remedy: str = EXPORT) -> DataError:
    return DataError(f"is {what}; that format is not read, so {remedy}")


def reader_of(path: Path) -> Callable[[Path, Request], list[Contents]]:
    """A reader gives the groups of series that were recorded together, the default one first."""
    if not path.is_file():
        path.stat()
        raise DataError("is a folder or a stream; give the path of a file")
    check_size(path.stat().st_size, "its size")
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    if not start:
        raise DataError("is empty; save or copy it again")
    return importlib.import_module(f"{__package__}.{_module_for(start, path)}").read


def _first_match(signatures: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, start, re.DOTALL)), None)


def _module_for(start: bytes, path: Path) -> str:
    if start.startswith(ZIP):
        return _module_for_zip(path)
    if module := _first_match(SIGNATURES, start):
        return module
    if archive := _first_match(ARCHIVES, start):
        raise not_read(archive, "unpack it")
    if other := _first_match(NOT_READ, start):
        raise not_read(other)
    return SUFFIXES.get(path.suffix.lower(), "text")


def _module_for_zip(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    check_size(sum(member.file_size for member in members))
    if any(member.filename in WORKBOOK_PARTS for member in members):
        return "workbook"
    if any(member.filename.endswith(".npy") for member in members):
        return "npy"
    raise not_read("a ZIP archive", "unpack it")
