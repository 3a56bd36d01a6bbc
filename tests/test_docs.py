"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from jaxbearing.cli.main import main
from tests.builders.conftest import data_dir  # noqa: F401

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page, which=slice(None), edit=str):
        names = {"__name__": __name__}
        exec(edit("\n".join(blocks(page, "python")[which])), names)
        return names

    return run


def test_every_page_with_python_in_it_is_run():
    pages = [page.name for page in (ROOT / "docs").glob("*.md") if blocks(page.name, "python")]
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert [page for page in pages if f'"{page}"' not in tests] == []


@pytest.mark.parametrize(
    ("page", "check"),
    [
        ("layers.md", "mixed.shape == (2, 6, 6, 8) and output.embedding.shape == (32, 256)"),
        ("diagnose.md", "abs(hz[amplitudes.argmax()] / (30 * 3.585) - 1) < 0.02"),
        ("methods.md", "with_physics.needs_physics and not without_ssa.needs_physics"),
        (
            "unseen-bearings.md",
            "result.model.predict(jb.simulate('outer', rpm=1500, bearing=60)).label == 'outer'",
        ),
        ("experiments.md", "results.summary.protocol == 'bearing' and Path('svm-run/report.html').exists()"),
        ("baselines.md", "deeper.depth == 4"),
        ("long-runs.md", "len(model.classes) == 3 and any(Path('checkpoints').glob('step-*'))"),
        ("studies.md", "[len(row['stressed']) for row in table.rows.values()] == [2, 2]"),
    ],
)
def test_a_page_s_examples_give_what_it_says(run_page, page, check):
    assert eval(check, {"np": np, "Path": Path, **run_page(page)})


def test_the_stft_is_inverted_and_differentiated_as_its_page_says(run_page):
    names = run_page("ssa-and-stft.md")
    x, tone = names["x"], np.sin(0.3 * np.arange(2048))[None]
    assert (names["image"].shape, names["images"].shape) == ((32, 65, 61), (32, 65, 61, 2))
    np.testing.assert_allclose(names["tone"], names["clean"][0], atol=1e-4)
    np.testing.assert_allclose(names["restored"][:, 1:], x[:, 1:], atol=2e-3)
    assert np.std((names["loud"] - tone)[:, 128:-128]) < 0.4 * np.std(x - tone)
    np.testing.assert_allclose(names["change"], 0.01 * np.abs(names["spectra"]), atol=1e-5)
    assert (
        abs(names["slope"] @ np.kaiser(128, 8)) < 1e-4 * np.abs(names["slope"]).sum()
    )  # A gain changes no ratio.


def test_a_network_moves_its_wavelets_onto_the_simulated_tones(run_page):
    names = run_page("cwt-and-statistics.md")
    assert [names[name].shape for name in ("stretched", "values", "own")] == [
        (100, 64, 32),
        (100, 13),
        (100, 2, 32),
    ]
    np.testing.assert_allclose(names["learned_hz"], [1500, 3000], rtol=0.04)
    assert names["losses"][-1] < 0.15 * names["losses"][0]


def test_the_guide_s_own_method_learns_and_its_learned_filter_raises_the_fault_line(run_page):
    names = run_page("extending.md")
    assert names["model"].method == names["Rhythm"]()
    assert list(names["table"].rows) == ["Rhythm", "envelope"]
    assert names["table"].rows["Rhythm"]["accuracy"] > 0.8
    assert names["after"] > 3 * names["before"]


def test_the_tutorial_s_commands_print_what_it_shows(run_page, capsys):
    run_page("tutorial.md")
    for command, shown in zip(blocks("tutorial.md", "sh"), blocks("tutorial.md", "text"), strict=True):
        main(shlex.split(command)[1:])
        assert capsys.readouterr().out.strip() == shown.strip()


def test_a_model_is_fitted_saved_and_exported_as_the_guides_say(run_page):
    """With a far smaller MFFD, to be quick."""
    small = "window=256, ssa_rank=None, image_widths=(8,), branches=('image',), recipe="
    small += "jb.Recipe(epochs=1, draws=1, min_windows=0)"
    names = run_page("python.md", edit=lambda code: code.replace("MFFD()", f"MFFD({small})"))
    assert sum(names["prediction"].probabilities.values()) == pytest.approx(1, abs=1e-5)
    names["model"].export("pump.jax")
    assert run_page("own-models.md")["probabilities"].shape == (5, 5)


def test_the_builder_example_reads_a_folder_of_cwru_files(run_page, recordings_folder, tmp_path):
    """The page's first example downloads, which the builders' tests try against a local server."""
    (tmp_path / "my").mkdir()
    (tmp_path / "my" / "cwru").symlink_to(recordings_folder / "cwru")
    assert run_page("datasets.md", slice(1, None))["example"]["sample_rate"] == 12_000


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {target}#{heading}"
