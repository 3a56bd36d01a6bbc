"""One self-contained HTML page for a training run."""

import base64
import io
import json
import warnings
from collections.abc import Mapping
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from jaxbearing.evaluation.evidence import Evidence
from jaxbearing.report import figures, tables

# Text stays text, for the browser to draw: a class name is never read as mathematics and may use any script.
STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def render(summary: Mapping[str, Any], evidence: Evidence) -> str:
    """The scores are the summary's; the figures are the first run's."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawn = [
            (
                "Learning curves",
                "The last epoch is the model; nothing is chosen on the validation or test side.",
                figures.learning_curves(evidence),
            ),
            (
                "Confusion matrix",
                "Test windows, shaded by their share of the row.",
                figures.confusion(evidence),
            ),
            ("True against predicted", "Every test window.", figures.true_against_predicted(evidence)),
            (
                "t-SNE of the embedding",
                f"{len(evidence.map_points)} test windows. Distances between clusters mean little.",
                figures.embedding_map(evidence),
            ),
            *((i.title, i.caption, figures.illustration(i, evidence)) for i in evidence.illustrations),
        ]
        pictures = [(title, caption, _data_url(figure)) for title, caption, figure in drawn]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("jaxbearing.report", "."), autoescape=True)
    return templates.get_template("page.html").render(
        summary=summary,
        title=tables.title(summary),
        notes=tables.notes(summary),
        scores=tables.scores_table(summary),
        per_class=tables.class_table(summary["runs"][0]),
        pictures=pictures,
        settings=[(name, json.dumps(value)) for name, value in summary["settings"].items()],
    )
