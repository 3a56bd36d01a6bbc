"""One self-contained HTML page for a training run."""

import json
from collections.abc import Mapping
from typing import Any

from jaxbearing.evaluation.evidence import Evidence
from jaxbearing.report import figures, tables
from jaxbearing.report.html import data_url, drawing, fill


def render(summary: Mapping[str, Any], evidence: Evidence) -> str:
    """The scores are the summary's; the figures are the first run's."""
    with drawing():
        drawn = [
            (
                "Learning curves",
                "The last epoch is the model; nothing is chosen on the validation or test side.",
                figures.learning_curves(evidence),
            ),
            (
                "Confusion matrix",
                "Test windows, shaded by their share of the row.",
                figures.confusion(evidence.view),
            ),
            ("True against predicted", "Every test window.", figures.true_against_predicted(evidence)),
            (
                "t-SNE of the embedding",
                f"{len(evidence.view['map_points'])} test windows. Distances between clusters mean little.",
                figures.embedding_map(evidence.view),
            ),
            *((i.title, i.caption, figures.illustration(i, evidence)) for i in evidence.illustrations),
        ]
        pictures = [(title, caption, data_url(figure)) for title, caption, figure in drawn]
    return fill(
        "page.html",
        summary=summary,
        title=tables.title(summary),
        notes=tables.notes(summary),
        scores=tables.tables_of(summary),
        first_run=tables.first_run(summary),
        per_class=tables.class_table(summary["runs"][0]),
        pictures=pictures,
        settings=[(name, json.dumps(value)) for name, value in summary["settings"].items()],
    )
