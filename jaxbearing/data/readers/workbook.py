"""Excel and OpenDocument workbooks. Each sheet is read as the text table that it would be saved as."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum

from jaxbearing.data.readers import text, vocabulary
from jaxbearing.data.readers.contents import Contents, NoSignalError, Request, check_size, notify
from jaxbearing.data.readers.formats import not_read
from jaxbearing.data.readers.groups import SETTING
from jaxbearing.data.readers.marks import GROUPED
from jaxbearing.data.readers.settings import settings_above
from jaxbearing.data.readers.slower import by_rate
from jaxbearing.errors import DataError

ROWS_AT_ONCE = 2**14
CELL_BYTES = 32  # that the library takes for each cell between a sheet's corners, filled or not


def read(path: Path, request: Request) -> list[Contents]:
    """The longest table comes first. A short sheet beside it holds settings."""
    groups: list[Contents] = []
    settings: list[vocabulary.Entry] = []
    with _opened(path) as book:
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        for sheet in sorted(sheets, key=lambda sheet: -sheet.height):
            try:
                if groups and sheet.height <= SETTING:
                    raise NoSignalError
                found = _table(sheet, request, path)
                groups += [_prefixed(group, sheet.name) for group in found] if groups else found
            except NoSignalError:
                settings += settings_above(list(islice(_lines(sheet), text.HEAD_LINES)), "\t")
            except DataError as error:
                if not groups:
                    raise type(error)(f"sheet {sheet.name!r}: {error}") from None
                notify(path, f"left out the sheet {sheet.name!r}: {error}")
    if not groups:
        raise NoSignalError("has no sheet with a table of plain numbers; save one column per channel")
    for group in groups:
        group.rpm = group.rpm or vocabulary.stated_rpm(settings)
        if group.length == groups[0].length:
            group.rates = group.rates + vocabulary.stated_rates(settings)
    return groups


def _opened(path: Path) -> CalamineWorkbook:
    if zipfile.is_zipfile(path):
        _check_declared_sizes(path)
    try:
        with path.open("rb") as file:  # given a path, the library would go by its ending
            return CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise DataError("is a workbook with a password; save it without one") from None
    except CalamineError:
        raise not_read("an Office document, but no workbook that can be opened") from None


def _check_declared_sizes(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            with archive.open(name) as sheet:
                corner = re.search(r'dimension ref="\w+:(([A-Z]+)(\d+))"', sheet.read(4096).decode("latin-1"))
            if corner:
                cell, letters, row = corner.groups()
                columns = sum(
                    26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters))
                )
                check_size(CELL_BYTES * columns * int(row), f"a sheet that reaches to the cell {cell}")


def _table(sheet: Any, request: Request, path: Path) -> list[Contents]:
    def texts() -> Iterator[str]:
        lines = _lines(sheet)
        yield "\n".join(islice(lines, ROWS_AT_ONCE))
        while block := list(islice(lines, ROWS_AT_ONCE)):
            yield "\n".join(block)

    contents, filled = text.parse(*text.lay_out(texts(), "\t"), request.rows, None, path)
    return by_rate(contents, filled, None)


def _lines(sheet: Any) -> Iterator[str]:
    """One for each row of the sheet, from its first."""
    if sheet.start is None:
        return
    for row in sheet.iter_rows(preserve_errors=True):
        yield "\t".join(map(_cell, row))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        number = repr(value).removesuffix(".0")
        return f"{number}0" if GROUPED.fullmatch(number) else number  # so that it is no thousands separator
    if isinstance(value, datetime.timedelta):
        return str(datetime.datetime.min + value % datetime.timedelta(days=1))[11:]
    if type(value) is datetime.date:  # as the library gives a time stamp at midnight
        return f"{value} 00:00:00"
    if isinstance(value, CellError):
        return value.value
    return " ".join(str(value).replace('"', "").split())


def _prefixed(group: Contents, sheet: str) -> Contents:
    """With columns named like `Sheet2.DE`."""

    def renamed(by_name: dict[str, Any]) -> dict[str, Any]:
        return {f"{sheet}.{name}": value for name, value in by_name.items()}

    clocks = group.clocks | {
        name: None for name in group.columns if vocabulary.is_time(name) and name not in group.clocks
    }
    return replace(
        group,
        columns=renamed(group.columns),
        units=renamed(group.units),
        lines=renamed(group.lines),
        clocks=renamed(clocks),
    )
