"""What every report shares: self-contained HTML, in which users' names stay text."""

import base64
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from jaxbearing.errors import printable

# Control codes, the bytes of a file name that is not UTF-8, and what else XML cannot hold even when escaped.
NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Text stays text, for the browser to draw: a class name is never read as mathematics and may use any script.
STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


@contextmanager
def drawing() -> Iterator[None]:
    """Around making figures and their `data_url`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def data_url(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(_spelled_out(svg.getvalue()).encode()).decode()


def pictures(drawn: Iterable[tuple[str, str, Figure]]) -> list[tuple[str, str, str]]:
    """Each figure's heading, caption and `data_url`, as the `figures` macro takes them."""
    return [(heading, caption, data_url(figure)) for heading, caption, figure in drawn]


def fill(template: str, **values: Any) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("jaxbearing.report"), autoescape=True)
    return _spelled_out(templates.get_template(template).render(**values))


def _spelled_out(markup: str) -> str:
    return NOT_TEXT.sub(lambda match: printable(match[0]), markup)
