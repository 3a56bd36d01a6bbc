"""The error of the builders and their parsers."""

from collections.abc import Iterator
from contextlib import contextmanager


class DatasetError(ValueError):
    """A dataset's file is missing, damaged or ambiguous. The message is one line, with the remedy."""


@contextmanager
def reading_prepared(folder: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # TFDS, protobuf and ArrayRecord each have errors of their own
        raise DatasetError(
            f"the prepared dataset {folder} is damaged; delete that folder and load again ({error})"
        ) from error
