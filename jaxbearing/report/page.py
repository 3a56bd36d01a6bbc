"""A report with the files that go beside it, for use in a paper."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from jaxbearing.files import write_whole

REPORT = "report.html"
LONGEST_NAME = 80


class Page(NamedTuple):
    """`files` are by their paths within the report's folder."""

    html: str
    files: Mapping[str, bytes]

    def write(self, folder: Path) -> None:
        """The report goes last, since it marks the folder as finished."""
        for name, data in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)
        write_whole(folder / REPORT, self.html)


def file_stem(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")[:LONGEST_NAME]


def figure_files(
    drawn: Iterable[tuple[str, str, Figure]], simulated: bool, prefix: str = ""
) -> dict[str, bytes]:
    """A PDF file of each figure that a page has already drawn, named after its heading."""
    files: dict[str, bytes] = {}
    for index, (heading, _, figure) in enumerate(drawn):
        figure.set_layout_engine(None)  # It keeps the page's layout, which takes most of the time.
        if simulated:
            figure.text(0.005, 0.005, "simulated", color="0.4", fontsize=7, va="bottom")
        pdf = io.BytesIO()
        with rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default Type 3 fonts.
            figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
        stem = f"figures/{file_stem(f'{prefix} {heading}')}"
        files[f"{stem}-{index}.pdf" if f"{stem}.pdf" in files else f"{stem}.pdf"] = pdf.getvalue()
    return files
