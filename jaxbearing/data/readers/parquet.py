"""Parquet files, read in batches of rows."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from jaxbearing.data.readers import vocabulary
from jaxbearing.data.readers.cells import Kind, kind_of
from jaxbearing.data.readers.contents import (
    Contents,
    Request,
    check_size,
    check_width,
    distinct,
    listing,
    notify,
    sample_type,
)
from jaxbearing.data.readers.long_table import TextCodes
from jaxbearing.data.readers.stored import EXCERPT, GrowingColumn, Spill
from jaxbearing.data.readers.table import times_of_day
from jaxbearing.data.readers.vocabulary import HALF_DAY, Entry

BUFFER_BYTES = 2**16  # for each column; without a buffer, a whole row group is read at once
BATCH_VALUES = 2**20
PANDAS_INDEX = "__index_level_0__"


def read(path: Path, request: Request) -> list[Contents]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
        schema = file.schema_arrow
        check_width(len(schema))
        names = distinct("index" if name == PANDAS_INDEX else name for name in schema.names)
        kinds = dict(zip(names, schema.types, strict=True))
        written = _written_clocks(file, names)
        kinds |= dict.fromkeys(written, pa.time64("ns"))
        dtypes = {name: dtype for name, kind in kinds.items() if (dtype := _dtype(kind)) is not None}
        check_size(file.metadata.num_rows * sum(dtype.itemsize for dtype in dtypes.values()))
        if nested := [name for name, kind in kinds.items() if pa.types.is_nested(kind)]:
            notify(path, f"left out {listing(nested)}: lists or records, where a row should hold one sample")

        spill = Spill() if request.stream else None
        numbers = {name: GrowingColumn(dtype, spill) for name, dtype in dtypes.items()}
        texts = {name: TextCodes(spill) for name, kind in kinds.items() if _is_text(kind)}
        clocks = {name: None for name, kind in kinds.items() if _is_clock(kind)}
        starts: dict[str, pa.Scalar] = {}
        rows = min(EXCERPT, BATCH_VALUES // (len(schema) or 1))
        for batch in file.iter_batches(rows, use_threads=False):
            cells = dict(zip(names, batch.columns, strict=True))
            for name, column in numbers.items():
                if name in written:
                    with_points = pyarrow.compute.replace_substring(cells[name].cast(pa.string()), ",", ".")
                    column.append(times_of_day(with_points))
                elif name in clocks:
                    column.append(_seconds(cells[name], starts.setdefault(name, _ticks(cells[name])[0])))
                else:
                    column.append(cells[name].cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
            for name, codes in texts.items():
                encoded = cells[name].cast(pa.string()).fill_null("").dictionary_encode()
                codes.append(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    entries = _entries(schema.metadata or {})
    contents = Contents(
        {name: column.finish() for name, column in numbers.items()},
        vocabulary.stated_rates(entries),
        vocabulary.stated_rpm(entries),
        units=dict.fromkeys(clocks, "s"),
        clocks={name: HALF_DAY if pa.types.is_time(kinds[name]) else None for name in clocks},
        texts={name: words for name, codes in texts.items() if (words := codes.finish())},
    )
    return [contents]


def _written_clocks(file: pyarrow.parquet.ParquetFile, names: list[str]) -> list[str]:
    """The columns of text that start with a time of day."""
    first = next(file.iter_batches(1, use_threads=False), None)
    if first is None:
        return []
    columns = zip(names, first.columns, strict=True)
    texts = {name: column[0].as_py() or "" for name, column in columns if _is_text(column.type)}
    return [name for name, text in texts.items() if kind_of(text.strip()) is Kind.CLOCK]


def _is_clock(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or pa.types.is_time(kind)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _dtype(kind: pa.DataType) -> np.dtype | None:
    """What a column's samples are kept as, or None if it has no numbers."""
    if pa.types.is_floating(kind):
        return sample_type(np.dtype(f"float{kind.bit_width}"))
    if pa.types.is_integer(kind):
        return sample_type(np.dtype(f"int{kind.bit_width}"))
    return np.dtype(np.float64) if _is_clock(kind) or pa.types.is_decimal(kind) else None


def _ticks(times: pa.Array) -> pa.Array:
    return times.view(pa.int32() if pa.types.is_time32(times.type) else pa.int64())


def _seconds(times: pa.Array, start: pa.Scalar) -> np.ndarray:
    """Since `start`. The subtraction comes first, since a float cannot hold nanoseconds since 1970."""
    elapsed = pyarrow.compute.subtract(_ticks(times), start)
    return elapsed.to_numpy(zero_copy_only=False) * vocabulary.SECONDS[times.type.unit]


def _entries(metadata: dict[bytes, bytes]) -> list[Entry]:
    """The file's own settings, and those in its JSON objects, such as a pandas frame's `attrs`."""
    entries = {
        name.decode(errors="replace"): value.decode(errors="replace") for name, value in metadata.items()
    }
    for value in list(entries.values()):
        with suppress(ValueError):
            entries |= json.loads(value) if value.startswith("{") else {}
    return [(name, str(value)) for name, value in entries.items()]
