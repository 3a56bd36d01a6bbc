"""The one table renderer: text, Markdown, CSV and LaTeX. In each of them, users' names stay text."""

import csv
import io
import shutil
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import rich.table
from rich.console import Console

from jaxbearing.errors import printable

UNBOUNDED = 10_000  # columns, so that a log or a file never wraps a cell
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


class Table(NamedTuple):
    """The first column holds names, and is set left. The others are set right. Only CSV takes numbers."""

    header: list[str]
    rows: list[list[Any]]

    def text(self, indent: int = 0) -> str:
        """Cells wrap where the table is wider than the terminal."""
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else UNBOUNDED
        table = rich.table.Table(box=None, pad_edge=False)
        for index, name in enumerate(self.header):
            table.add_column(printable(name), justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(printable, row))
        text = io.StringIO()
        plain = {"markup": False, "emoji": False, "highlight": False, "force_jupyter": False}
        Console(file=text, width=width - indent, color_system=None, **plain).print(table)  # type: ignore[arg-type]
        return "\n".join((" " * indent + line).rstrip() for line in text.getvalue().splitlines())

    def upright(self) -> "Table":
        """With rows and columns swapped if that makes it narrower."""
        header, *rows = map(list, zip(self.header, *self.rows, strict=True))
        return Table(header, rows) if len(header) < len(self.header) else self

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "".join(
            "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
        )

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in [self.header, *self.rows])
        return text.getvalue()

    def latex(self, footer: Sequence[str] = ()) -> str:
        """A `tabular`, which shrinks if it is wider than the text. It needs booktabs and graphicx."""
        lines = [self.header, *self.rows]
        header, *rows = (" & ".join(cell.translate(LATEX) for cell in line) + r" \\" for line in lines)
        notes = [
            rf"\multicolumn{{{len(self.header)}}}{{l}}{{\footnotesize {note.translate(LATEX)}}} \\"
            for note in footer
        ]
        start = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
        ]
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", *notes]
        return "\n".join([*start, *body, r"\end{tabular}}\par", ""])


def inert(cell: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


class Section(NamedTuple):
    """Tables with their title and caveats, as both the terminal and a page show them."""

    title: str
    tables: Sequence[Table]
    notes: Sequence[str]

    def text(self) -> str:
        parts = [printable(self.title), *(table.text() for table in self.tables)]
        return "\n\n".join(filter(None, [*parts, "\n".join(map(printable, self.notes))]))
