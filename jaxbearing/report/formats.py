"""A table as text, CSV or LaTeX. In each, users' names stay text."""

import csv
import io
from collections.abc import Sequence

from rich.cells import cell_len

from jaxbearing.report.tables import Table

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LATEX = str.maketrans(
    {
        **{char: "\\" + char for char in "#$%&_{}"},
        **{char: f"{{{char}}}" for char in "[]*"},  # at a row's start, these would be options of \\
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def as_text(table: Table) -> str:
    lines = [table.header, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def aligned(cells: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        return "  ".join([cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:])])

    return "\n".join(map(aligned, lines))


def as_csv(rows: Sequence[Sequence[str | float | None]]) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{c}" if isinstance(c, str) and c.lstrip(" ").startswith(FORMULA_STARTS) else c for c in row]
        for row in rows
    )
    return text.getvalue()


def as_latex(table: Table) -> str:
    header, *rows = (
        " & ".join(c.translate(LATEX) for c in row) + r" \\" for row in [table.header, *table.rows]
    )
    start = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])
