"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(page, index):
        text, names = (ROOT / "docs" / page).read_text(encoding="utf-8"), {"__name__": __name__}
        exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[index], names)
        return names

    return run


def test_the_guide_s_own_method_learns_saves_loads_and_is_compared(run_example):
    names = run_example("extending.md", 0)
    assert names["model"].method == names["Rhythm"]()
    assert list(names["table"].rows) == ["Rhythm", "envelope"]
    assert names["table"].rows["Rhythm"]["accuracy"] > 0.8


def test_the_guide_s_learned_filter_raises_the_fault_line_of_another_recording(run_example):
    names = run_example("extending.md", 1)
    assert names["after"] > 3 * names["before"]


def test_the_studies_example_scores_both_rows_under_both_noises(run_example):
    rows = run_example("studies.md", 0)["table"].rows
    assert [len(row["stressed"]) for row in rows.values()] == [2, 2]


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {target}#{heading}"
