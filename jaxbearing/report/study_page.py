"""One self-contained HTML page for an experiment's studies."""

from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib.figure import Figure

from jaxbearing.report import figures, study_figures, study_tables, tables
from jaxbearing.report.html import data_url, drawing, fill

NOISE_IN_BARS = ("white noise at 0 dB", "white noise at -4 dB")


def _figures(study: Mapping[str, Any]) -> Iterator[tuple[str, str, Figure]]:
    rows, shows = study["rows"], study["shows"]
    first = next(iter(rows.values()))
    stresses = study_tables.failures_of(first) or [
        name for name in NOISE_IN_BARS if name in first["stressed"]
    ]
    yield "Accuracy", "Whiskers are standard deviations between seeds.", study_figures.bars(rows, stresses)
    if shows == "noise":
        yield (
            "Accuracy in noise",
            "Each model was trained once for all levels.",
            study_figures.against_noise(rows),
        )
    if shows in ("noise", "sensors"):
        return
    yield "Radar", "In percent. The centre is not zero.", study_figures.radar(rows)
    yield "Convergence", f"From {tables.first_run(first)}.", study_figures.convergence(rows)
    for name, row in rows.items() if shows == "classes" else ():
        if "view" in row:
            yield f"Confusion matrix: {name}", "Test windows of that run.", figures.confusion(row["view"])
            yield (
                f"t-SNE: {name}",
                "Distances between clusters mean little.",
                figures.embedding_map(row["view"]),
            )


def render(metrics: Mapping[str, Any]) -> str:
    with drawing():
        studies = [
            {
                "title": study["title"],
                "notes": study_tables.comparison_notes(study["rows"]),
                "tables": study_tables.comparison_tables(study["rows"]),
                "pictures": [
                    (title, caption, data_url(figure)) for title, caption, figure in _figures(study)
                ],
            }
            for study in metrics["studies"].values()
        ]
    title = f"Studies on {tables.data_name(metrics)}"
    return fill("study.html", title=title, studies=studies, simulated=metrics["simulated"])
