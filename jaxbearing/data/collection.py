"""People's own labelled files as a dataset."""

import os

from jaxbearing.data.recording import Recording


def read_collection(source: str | os.PathLike[str], *, sample_rate: float | None = None) -> list[Recording]:
    """Read a folder with one sub-folder per class, or a CSV manifest."""
    raise NotImplementedError
