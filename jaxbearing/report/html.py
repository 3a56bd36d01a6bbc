"""What every report shares: self-contained HTML, in which users' names stay text."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

# Text stays text, for the browser to draw: a class name is never read as mathematics and may use any script.
STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


@contextmanager
def drawing() -> Iterator[None]:
    """Around making figures and their `data_url`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def pictures(drawn: Iterable[tuple[str, str, Figure]]) -> list[tuple[str, str, str]]:
    """Each figure's heading, caption and `data_url`, as the `figures` macro takes them."""
    return [(heading, caption, data_url(figure)) for heading, caption, figure in drawn]


def fill(template: str, **values: Any) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("jaxbearing.report"), autoescape=True)
    return templates.get_template(template).render(**values)
