"""One self-contained HTML page for a training run."""

import json

from jaxbearing.evaluation.evidence import Evidence
from jaxbearing.evaluation.results import Summary
from jaxbearing.report import figures, run_tables
from jaxbearing.report.html import drawing, fill, pictures


def render(summary: Summary, evidence: Evidence) -> str:
    """The scores are the summary's; the figures are the first run's."""
    with drawing():
        caption = "The last epoch is the model; nothing is chosen on the validation or test set."
        drawn = [("Learning curves", caption, figures.learning_curves(evidence))] if evidence.history else []
        drawn += [
            (
                "Confusion matrix",
                "Test windows, shaded by their share of the row.",
                figures.confusion(evidence.view),
            ),
            ("True against predicted", "Every test window.", figures.true_against_predicted(evidence)),
            (
                "t-SNE of the embedding",
                f"{len(evidence.view.map_points)} test windows. Distances between clusters mean little.",
                figures.embedding_map(evidence.view),
            ),
            *((i.title, i.caption, figures.illustration(i, evidence)) for i in evidence.illustrations),
        ]
        shown = pictures(drawn)
    return fill(
        "page.html",
        **run_tables.section(summary)._asdict(),
        summary=summary,
        first_run=run_tables.first_run(summary),
        per_class=run_tables.class_table(summary.runs[0]),
        pictures=shown,
        settings={name: json.dumps(value) for name, value in summary.settings.items()},
    )
