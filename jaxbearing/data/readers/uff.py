"""Universal files: the time histories among their datasets 58, as text or binary."""

import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyuff

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.contents import Contents, Request, SpectrumError, distinct, listing, notify
from jaxbearing.data.readers.variables import timed_groups
from jaxbearing.data.readers.vocabulary import SECONDS, Entry
from jaxbearing.errors import DataError
from jaxbearing.files import scratch_folder

DELIMITER = b"    -1"
PADDED_DELIMITER = re.compile(rb"    -1(?<![ \d]    -1)[ \t\x1a]+(?=[\r\n]|\Z)")
FUNCTION = 58
GENERAL, TIME_RESPONSE = 0, 1  # types of function
REAL = (2, 4)  # types of ordinate
UNKNOWN, TIME = 0, 17  # types of abscissa
DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")


def read(path: Path, request: Request) -> list[Contents]:
    # pyuff passes over a dataset whose closing delimiter is missing or has blanks after it.
    content, padded = PADDED_DELIMITER.subn(DELIMITER, path.read_bytes())
    if not content[-1024:].rstrip(b" \t\r\n\0\x1a").endswith(DELIMITER):
        raise DataError("is a universal file that is cut short; export or copy it again")
    if not padded:
        return _time_histories(pyuff.UFF(str(path)), path)
    with TemporaryDirectory(dir=scratch_folder()) as folder:
        copy = Path(folder, "copy.uff")
        copy.write_bytes(content)
        return _time_histories(pyuff.UFF(str(copy)), path)


def _time_histories(file: pyuff.UFF, path: Path) -> list[Contents]:
    kinds = file.get_set_types().tolist()
    if FUNCTION not in kinds:
        raise DataError(
            f"is a universal file with the datasets {listing(kinds, quote=False)}, but no dataset 58; "
            "export the time history"
        )
    headers = {at: file.read_sets(at, header_only=True) for at, kind in enumerate(kinds) if kind == FUNCTION}
    names = dict(zip(headers, _names(list(headers.values())), strict=True))
    others = [names[at] for at, header in headers.items() if not _is_time_history(header)]
    if len(others) == len(headers):
        raise SpectrumError.because(f"its functions ({listing(others)}) do not run along time")
    if others:
        notify(path, f"left out {listing(others)}: spectra or other functions, and not time histories")
    histories = [at for at, header in headers.items() if _is_time_history(header)]
    return timed_groups([_series(names[at], file.read_sets(at)) for at in histories], path)


def _is_time_history(header: dict[str, Any]) -> bool:
    if header["ord_data_type"] not in REAL or vocabulary.is_frequency(header["abscissa_axis_units_lab"]):
        return False
    return header["func_type"] in (GENERAL, TIME_RESPONSE) and header["abscissa_spec_data_type"] in (
        UNKNOWN,
        TIME,
    )


def _names(headers: list[dict[str, Any]]) -> list[str]:
    """Each function's title where that tells it apart, or else its point and direction."""

    def given(text: str) -> str:
        return "" if text.strip().upper() == "NONE" else text.strip()

    def point(header: dict[str, Any]) -> str:
        direction = header["rsp_dir"] if 0 < abs(header["rsp_dir"] or 0) < len(DIRECTIONS) else 0
        axis = f"{'+' if direction > 0 else '-'}{DIRECTIONS[abs(direction)]}" if direction else ""
        return f"{given(header['rsp_ent_name']) or header['rsp_node'] or ''}{axis}"

    titles = [given(header["id1"]) for header in headers]
    uses = Counter(titles)
    pairs = zip(titles, headers, strict=True)
    return distinct(
        title if title and uses[title] == 1 else point(header) or title for title, header in pairs
    )


def _series(name: str, function: dict[str, Any]) -> tuple[Contents, list[Entry]]:
    count = function["num_pts"]
    if len(function["data"]) < count:
        raise DataError(
            f"{name!r} is cut short, at {len(function['data'])} of {count} samples; export it again"
        )
    samples, times = function["data"][:count], function["x"][:count]  # the last line may be padded
    label = function["abscissa_axis_units_lab"].strip().casefold()
    unit = label if label in SECONDS else "s"
    span = (SECONDS[unit] * times[0], SECONDS[unit] * times[-1]) if count else None
    if function["abscissa_spacing"]:
        increment = f"{function['abscissa_inc']:.5e} {unit}"  # with the digits that the format keeps
        return Contents({name: samples}, span=span, only_signals=True), [("abscissa increment", increment)]
    clock = f"{name}.time"
    return Contents({clock: times, name: samples}, units={clock: unit}, clocks={clock: None}, span=span), []
