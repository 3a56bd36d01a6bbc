"""One self-contained HTML page for an experiment's studies."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from msgspec import UNSET

from jaxbearing.evaluation.results import Studies, StudyScores
from jaxbearing.evaluation.stress import Noise
from jaxbearing.report import figures, run_tables, study_figures, study_tables
from jaxbearing.report.html import drawing, fill, pictures
from jaxbearing.report.page import Page, figure_files

NOISE_IN_BARS = (Noise(0), Noise(-4))


def _figures(study: StudyScores) -> Iterator[tuple[str, str, Figure]]:
    rows, shows = study.rows, study.shows
    first = next(iter(rows.values()))
    noises = [noise.name for noise in first.noises if noise in NOISE_IN_BARS]
    stresses = [failure.name for failure in first.sensor_failures] or noises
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
    if any(row.epochs for row in rows.values()):
        yield "Convergence", f"From {run_tables.first_run(first)}.", study_figures.convergence(rows)
    for name, row in rows.items() if shows == "classes" else ():
        if row.view is not UNSET:
            yield f"Confusion matrix: {name}", "Test windows of that run.", figures.confusion(row.view)
            yield (
                f"t-SNE: {name}",
                "Distances between clusters mean little.",
                figures.embedding_map(row.view),
            )


def render(metrics: Studies, newest: str) -> Page:
    """The page of all the studies, with the files of the newest one's figures and tables."""
    studies, files = [], dict[str, bytes]()
    with drawing():
        for name, study in metrics.studies.items():
            drawn = list(_figures(study))
            studies.append((study_tables.comparison(study.title, study.rows, study.paper), pictures(drawn)))
            files |= figure_files(drawn, name) if name == newest else {}
    rows, paper = metrics.studies[newest].rows, metrics.studies[newest].paper
    texts = {f"{newest}.csv": study_tables.numbers(rows).csv()} | study_tables.latex_files(
        newest, rows, paper
    )
    files |= {name: text.encode() for name, text in texts.items()}
    title = f"Studies on {run_tables.data_name(metrics.dataset, metrics.simulated)}"
    return Page(fill("study.html", title=title, studies=studies, simulated=metrics.simulated), files)
