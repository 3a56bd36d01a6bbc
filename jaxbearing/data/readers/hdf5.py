"""HDF5 files. Attributes and scalar datasets are settings of the signals nearest to them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jaxbearing.data.readers.contents import Contents, Request, check_size
from jaxbearing.data.readers.formats import not_read
from jaxbearing.data.readers.ownership import Keys
from jaxbearing.data.readers.stored import EXCERPT
from jaxbearing.data.readers.variables import StoredArray, from_variables, leaves
from jaxbearing.errors import DataError


def read(path: Path, request: Request) -> list[Contents]:
    with h5py.File(path, locking=False) as file:
        items = checked_items(file)
        variables = [leaf for name, item in items.items() for leaf in _leaves(name, item, path, request)]
    return from_variables(variables, path)


def checked_items(file: h5py.File) -> dict[str, Any]:
    """The groups and datasets by their paths, once it is known that they are safe to read."""
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    items = {"": file} | {name: file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)}
    datasets = [item for item in items.values() if isinstance(item, h5py.Dataset)]
    is_linked = any(isinstance(link, h5py.ExternalLink) for link in links.values())
    if is_linked or any(dataset.external or dataset.is_virtual for dataset in datasets):
        raise DataError("refers to data outside itself, which is never followed; save it as one file")
    check_size(sum(max(x.nbytes, 4 * (x.size or 0), math.prod(x.chunks or ())) for x in datasets if x.size))
    for dataset in datasets:
        settings = dataset.id.get_create_plist()
        for code, *_ in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise not_read(
                    f"compressed with the HDF5 plug-in {code}", "save it with gzip or uncompressed"
                )
    return items


def _leaves(name: str, item: Any, path: Path, request: Request) -> Iterator[tuple[Keys, Any]]:
    keys = tuple(filter(None, name.split("/")))
    for attribute in item.attrs:
        if math.prod(item.attrs.get_id(attribute).shape or ()) == 1:
            yield from leaves(item.attrs[attribute], (*keys, attribute))
    if not isinstance(item, h5py.Dataset) or not item.size:
        return
    if not request.stream or item.size <= EXCERPT:
        yield from leaves(item[...], keys)
    elif item.dtype.names:
        for field in item.dtype.names:
            shape = item.shape + item.dtype[field].shape
            yield (*keys, field), StoredArray(shape, item.dtype[field].base, _reader(path, name, field))
    else:
        yield keys, StoredArray(item.shape, item.dtype, _reader(path, name))


def _reader(path: Path, name: str, *field: str) -> Any:
    def read_part(part: tuple[slice, ...]) -> np.ndarray:
        with h5py.File(path, locking=False) as file:
            return file[name][(*part, *field)]

    return read_part
