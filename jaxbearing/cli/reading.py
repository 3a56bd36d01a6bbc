"""The options that say how to read the files of `info`, `diagnose` and `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxbearing.cli.options import sample_rate_option
from jaxbearing.cli.parsing import option
from jaxbearing.data.readers import read
from jaxbearing.data.readers.selection import parse_rows
from jaxbearing.data.recording import Recording


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sample_rate: float | None = sample_rate_option()
    rows: str | None = option(
        "Read only this stretch: lines of a table, or else samples from 1. Either end may be left out.",
        metavar="FIRST:LAST",
    )

    def read(self, path: Path, channels: Sequence[str], prefer: Sequence[str] = ()) -> Recording:
        """A long file's samples stay on disk."""
        rows = None if self.rows is None else parse_rows(self.rows)
        return read(
            path, sample_rate=self.sample_rate, channels=channels, prefer=prefer, rows=rows, stream=True
        )
