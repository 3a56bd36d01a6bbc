"""The CSV file that lists recordings and their labels: reading one, and drafting one."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jaxbearing.bearings import Geometry, geometry_of
from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import listing, notify, open_text
from jaxbearing.data.readers.selection import Rows, parse_rows
from jaxbearing.errors import DataError, JaxbearingError

MAX_BYTES = 2**26
HEADER_LINES = 50  # the header is among so many first lines
COLUMNS = {
    "file": re.compile(r"files?( ?(name|path))?|path|recording"),
    "label": re.compile(r"labels?|class( name| label)?"),
    "bearing": re.compile(r"bearing( ?(id|no|name))?"),
    "condition": re.compile(r"(operating )?condition"),
    "rpm": vocabulary.RPM,
    "geometry": re.compile(r"(bearing )?geometry"),
    "sample_rate": vocabulary.RATE,
    "channel": re.compile(r"channels?"),
    "rows": re.compile(r"rows"),
}
NUMBER = r"(\d{1,3}[,'\s])?\d+([.,]\d+)?(e\+?\d+)?\s*"
FORMULA = tuple("=+-@")  # a spreadsheet runs a cell that starts so


@dataclass(frozen=True)
class Entry:
    """A file and what is said about it. `place` starts a message about it."""

    path: Path
    label: str
    place: str = ""
    bearing: str | None = None
    condition: str | None = None
    rpm: float | None = None
    geometry: Geometry | None = None
    sample_rate: float | None = None
    channel: str = ""
    rows: Rows | None = None


def read_manifest(path: Path) -> list[Entry]:
    if path.stat().st_size > MAX_BYTES:
        raise DataError(
            f"{path}: is over {MAX_BYTES // 2**20} MiB, the limit for a manifest; give a folder or a manifest"
        )
    try:
        with open_text(path, errors="strict") as file:
            lines = file.readlines()
        start, separator, header = _find_header(lines, path)
        rows = list(csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True))
    except (UnicodeError, csv.Error):
        raise DataError(f"{path}: is not a manifest in UTF-8; save it as 'CSV UTF-8'") from None
    roles = list(map(_role, header))
    if unused := [name for name, role in zip(header, roles, strict=True) if name and not role]:
        notify(path, f"does not use the columns {listing(unused)}; it knows {', '.join(COLUMNS)}")
    if repeated := [name for name, role in zip(header, roles, strict=True) if role and roles.count(role) > 1]:
        raise DataError(f"{path}: the columns {listing(repeated)} mean the same; keep one of them")

    entries = []
    for number, row in enumerate(rows, start + 2):
        row = [cell.strip() for cell in row]
        if not any(row) or row == header or (row[0].startswith("#") and not any(row[1:])):
            continue
        place = f"{path}, row {number}: "
        if any(row[len(header) :]):
            raise DataError(
                f"{place}has more cells than the header; put quotes around a cell with a {separator!r}"
            )
        try:
            entries.append(_entry(dict(zip(roles, row, strict=False)), header, path.parent, place))
        except JaxbearingError as error:
            raise DataError(f"{place}{error}") from None
    if not entries:
        raise DataError(f"{path}: lists no files; add a row for each recording")
    return entries


def _role(name: str) -> str:
    return next((role for role, pattern in COLUMNS.items() if vocabulary.is_named(name, pattern)), "")


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_LINES]):
        for separator in ",;\t|":
            cells = [
                cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            if {"file", "label"} <= set(map(_role, cells[:100])):
                return number, separator, cells
    raise DataError(
        f"{path}: has no header with the columns 'file' and 'label'; "
        "give such a manifest, or a folder with one sub-folder per class"
    )


def _entry(cells: dict[str, str], header: list[str], folder: Path, place: str) -> Entry:
    cells = {
        role: cell[1:] if cell[0] == "'" and cell[1:2] in FORMULA else cell
        for role, cell in cells.items()
        if cell
    }
    for role in ("file", "label"):
        if role not in cells:
            raise DataError(f"has no {role}; fill it in, or delete the row")
    rate_name = next((name for name in header if _role(name) == "sample_rate"), "")
    return Entry(
        folder / Path(cells["file"].replace("\\", "/")).expanduser(),
        cells["label"],
        place,
        bearing=cells.get("bearing"),
        condition=cells.get("condition"),
        rpm=_rpm(cells["rpm"]) if "rpm" in cells else None,
        geometry=_geometry(cells["geometry"]) if "geometry" in cells else None,
        sample_rate=_sample_rate(rate_name, cells["sample_rate"]) if "sample_rate" in cells else None,
        channel=re.sub(r"^(\d+)\.0$", r"\1", cells.get("channel", "")),  # as pandas writes a number
        rows=parse_rows(cells["rows"]) if "rows" in cells else None,
    )


def _rpm(cell: str) -> float:
    found = re.fullmatch(f"(?i){NUMBER}(rpm)?", cell) and vocabulary.quantity(cell)
    if not found or not 0 < found[0] < 1e7 or re.match(r"[1-9]\d?\.\d{3}\b", cell):
        raise DataError(f"the rpm {cell!r} is unclear; write a plain positive number, such as 1797")
    return float(found[0])


def _sample_rate(name: str, cell: str) -> float:
    rate = re.fullmatch(f"(?i){NUMBER}(k?hz|k)?", cell) and vocabulary.stated_rate(name, cell)
    may_be_thousands = re.fullmatch(r"(?i)[1-9]\d{0,2}\.\d{3}\s*(hz)?", cell) and "khz" not in name.lower()
    if not rate or may_be_thousands or (rate.hertz < vocabulary.LOWEST_RATE and not rate.has_unit):
        raise DataError(
            f"the sample rate {cell!r} is unclear; write it like 12000, or with its unit, like 12 kHz"
        )
    return rate.hertz


def _geometry(cell: str) -> Geometry:
    with suppress(JaxbearingError):
        return geometry_of(re.sub(r"[.,]0+$", "", cell))
    parts = re.split(r",?\s+|\s*[;/|]\s*", cell) if re.search(r"[\s;/|]", cell) else cell.split(",")
    if (
        len(parts) in (3, 4)
        and parts[0].isdecimal()
        and all(re.fullmatch(r"\d+([.,]\d+)?", p) for p in parts)
    ):
        return Geometry(int(parts[0]), *(float(part.replace(",", ".")) for part in parts[1:]))
    raise DataError(
        f"the geometry {cell!r} is unclear; write a number such as 6205, or the balls, ball diameter, "
        "pitch diameter and angle, like '9 7.94 39.04 0'"
    )


def draft_manifest(files: Sequence[Path]) -> str:
    """A manifest for the files of one folder. A label is a file's name without the numbers that end it."""
    stems = [file.stem if file.suffix[1:2].isalpha() else file.name for file in files]
    labels = [re.sub(r"(?<=.)([-_ ]+\(?\d+\)?)+$", "", stem) for stem in stems]
    if len(set(labels)) == 1:
        labels = stems
    spellings = {label.casefold(): label for label in reversed(labels)}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "label"])
    for file, label in zip(files, (spellings[label.casefold()].strip() for label in labels), strict=True):
        name = file.name if file.name[0].isalnum() else f"./{file.name}"
        writer.writerow([name, f"'{label}" if label.startswith(FORMULA) else label])
    return text.getvalue().rstrip("\n")
