"""One self-contained HTML page for a training run."""

import json

from jaxbearing.evaluation.evidence import Evidence
from jaxbearing.evaluation.results import Summary
from jaxbearing.report import figures, run_tables, study_tables
from jaxbearing.report.html import drawing, fill, pictures
from jaxbearing.report.page import Page, figure_files


def render(summary: Summary, evidence: Evidence) -> Page:
    """The scores are the summary's; the figures are the first run's."""
    with drawing():
        caption = "The last epoch is the model; nothing is chosen on the validation or test set."
        if summary.settings["recipe"].get("patience"):
            caption = "The model is that of the epoch with the lowest validation loss."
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
        shown, files = pictures(drawn), figure_files(drawn)
    section, per_class = run_tables.section(summary), run_tables.class_table(summary.runs[0])
    tables = dict(zip(("scores", "conditions"), section.tables, strict=False)) | {"classes": per_class}
    footer = study_tables.method_notes({summary.method: summary}, None)
    files |= {f"tables/{name}.tex": table.latex(footer).encode() for name, table in tables.items()}
    html = fill(
        "page.html",
        **section._asdict(),
        summary=summary,
        first_run=run_tables.first_run(summary),
        per_class=per_class,
        pictures=shown,
        settings={name: json.dumps(value) for name, value in summary.settings.items()},
    )
    return Page(html, files)
