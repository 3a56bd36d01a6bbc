"""Reads part of a long TDMS chunk.

npTDMS reads a chunk whole for any part of it, and a file that was written at once or defragmented holds each
channel as one chunk. It has no public record of where the chunks lie, so this uses its private one.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nptdms.base_segment import RawChannelDataChunk
from nptdms.common import toc_properties

from jaxbearing.data.readers.stored import StoredChannel

LONG_CHUNK = 2**18  # samples
OTHER_LAYOUTS = toc_properties["kTocInterleavedData"] | toc_properties["kTocDAQmxRawData"]


class Chunk(NamedTuple):
    position: int
    length: int
    dtype: np.dtype


def in_long_chunks(channel: Any, path: Path) -> StoredChannel | None:
    """A numeric channel that lies in long runs of plain samples, or else None."""
    if len(channel) < LONG_CHUNK:
        return None
    segments = channel._reader._segments
    is_plain = not any(
        each.toc_mask & OTHER_LAYOUTS or each.final_chunk_lengths_override for each in segments
    )
    if not is_plain or channel.dtype.kind == "M":
        return None
    parts = [(each, each.get_segment_object(channel.path)) for each in segments]
    parts = [(segment, part) for segment, part in parts if part and part.has_data and part.number_values]
    if all(part.number_values < LONG_CHUNK for _, part in parts):
        return None
    chunks = [chunk for segment, part in parts for chunk in _chunks(segment, part)]
    starts = [0, *accumulate(chunk.length for chunk in chunks)]

    def read(start: int, stop: int) -> np.ndarray:
        pieces = []
        for at in range(bisect_right(starts, start) - 1, bisect_right(starts, stop - 1)):
            position, length, dtype = chunks[at]
            first, last = max(start - starts[at], 0), min(stop - starts[at], length)
            pieces.append(np.fromfile(path, dtype, last - first, offset=position + first * dtype.itemsize))
        return channel._scale_data(RawChannelDataChunk.channel_data(np.concatenate(pieces)))

    return StoredChannel(len(channel), read)


def _chunks(segment: Any, part: Any) -> Iterator[Chunk]:
    """Each chunk of a segment holds one run of samples for each channel, in their order."""
    parts = [each for each in segment.ordered_objects if each.has_data]
    sizes = [int(each.data_size) for each in parts]
    offset = segment.data_position + sum(sizes[: parts.index(part)])
    order = ">" if segment.toc_mask & toc_properties["kTocBigEndian"] else "<"
    dtype = np.dtype(part.data_type.nptype).newbyteorder(order)
    for number in range(segment.num_chunks):
        yield Chunk(offset + number * sum(sizes), int(part.number_values), dtype)
