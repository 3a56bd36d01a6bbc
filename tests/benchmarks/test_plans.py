"""The counting and the budgets of plans. A CPU's compiler writes the same text as a GPU's."""

import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbearing as jb
from benchmarks.__main__ import main
from benchmarks.plans import cards, command, program
from benchmarks.plans.case import Budget
from benchmarks.plans.program import Plan
from jaxbearing.transforms.chunking import in_chunks

HLO = """
%sum (a: f32[], b: f32[]) -> f32[] {
  ROOT %add = f32[] add(%a, %b)
}

%body (state: (s32[], f32[40,8])) -> (s32[], f32[40,8]) {
  %state = (s32[], f32[40,8]{1,0}) parameter(0)
  %rows = f32[40,8]{1,0} get-tuple-element(%state), index=1
  %part = f64[10,8]{1,0} fusion(%rows), kind=kLoop, calls=%sum
  %written = f32[40,8]{1,0} fusion(%part), kind=kLoop, calls=%sum
}

ENTRY %main (x: f32[40,8]) -> f32[40,8] {
  %x = f32[40,8]{1,0} parameter(0)
  %loop = (s32[], f32[40,8]{1,0}) while(%x), condition=%sum, body=%body, TRIPS
  %start = f32[2]{0} all-reduce-start(%y), to_apply=%sum
  ROOT %done = f32[2]{0} all-reduce-done(%start)
}
"""
PLAN = Plan(100, 2, 1.0, 0.0, temporary_bytes=900, collectives=0, host_waits=0, is_split=True)
BUDGET = Budget(60, temporary_bytes=1000, float64_share=0)


def test_a_loop_counts_once_for_each_turn_and_what_it_carries_once():
    counts = program.count(HLO.replace("TRIPS", 'backend_config={"known_trip_count":{"n":"4"}}'))
    assert (counts["launches"], counts["collectives"], counts["host_waits"]) == (2 * 4 + 2, 1, 0)
    assert counts["float64_bytes"] == 2 * 4 * 640
    assert counts["bytes"] == counts["float64_bytes"] + 2 * 1280 + 3 * 8
    assert counts["chunks"] == 0


def test_a_loop_of_unknown_length_makes_the_host_wait():
    counts = program.count(HLO)
    assert (counts["launches"], counts["host_waits"]) == (4, 1)


def test_the_loop_over_chunks_is_recognised_in_a_compiled_program():
    compiled = jax.jit(lambda x: in_chunks(jnp.sort, 10, x, like=x)).lower(np.zeros((50, 8), "f4")).compile()
    assert program.count(compiled.as_text())["chunks"] == 5


@pytest.mark.parametrize(
    ("change", "breach"),
    [
        ({"launches": 121}, "launches: 121 for a budget of 120"),
        ({"temporary_bytes": 400}, "launches: 100 for a budget of 60"),  # The chunks do not fill the memory.
        ({"temporary_bytes": 1001}, "temporary bytes: 1,001 for a budget of 1,000"),
        ({"collectives": 1}, "collectives: 1 for a budget of 0"),
        ({"host_waits": 1}, "host waits: 1 for a budget of 0"),
        ({"float64_share": 0.5}, "share of float64: 0.5 for a budget of 0"),
        ({"is_split": False}, "a result is not split over the cards"),
    ],
)
def test_each_limit_is_held(change, breach):
    assert BUDGET.breaches(PLAN, cards=2) == []
    assert BUDGET.breaches(replace(PLAN, **change), cards=2) == [breach]


def test_every_public_transform_has_a_case_and_so_have_its_derivatives():
    public = {name: getattr(getattr(jb, name), "__module__", "") for name in jb.__all__}
    transforms = {name for name, module in public.items() if module.startswith("jaxbearing.transforms")}
    derivatives = ("gradient", "forward mode")
    for modes in ([], *([mode] for mode in derivatives)):
        names = [
            name for name in command.all_cases() if [mode for mode in derivatives if mode in name] == modes
        ]
        planned = {name.split(",")[0] for name in names}
        assert transforms - planned == {"hz_to_scales"}  # which is NumPy's work


@pytest.fixture
def compiler(monkeypatch):
    """Stands in for the processes that compile. Each plan has as many launches as the list says."""
    launches = [3]
    monkeypatch.setattr(cards, "missing_compiler", lambda: None)
    monkeypatch.setattr(cards, "devices", lambda card, count: jax.devices()[:1])
    monkeypatch.setattr(program, "plan", lambda lowered: replace(PLAN, launches=launches[0], chunks=1))
    monkeypatch.setattr(
        command, "_planned", lambda names, quick: [r for name in names for r in command._records(name, quick)]
    )
    return launches


def test_the_command_selects_reports_and_fails_on_a_broken_budget(compiler, tmp_path, capsys):
    arguments = ["--plan", "contrast_stretch", "--markdown", "--json", str(tmp_path / "plans.json")]
    assert main(arguments) == 0
    assert capsys.readouterr().out.count("| contrast_stretch, ") == 3
    assert len(json.loads((tmp_path / "plans.json").read_text())["plans"]) == 4 + 2 + 1

    compiler[0] = 61
    assert main(["--plan", "contrast_stretch", "--quick"]) == 1
    printed = capsys.readouterr()
    assert (printed.out.count("BROKEN"), printed.out.count("kept")) == (1, 2)
    assert printed.err.endswith("on 1 x H100: launches: 61 for a budget of 60\n")


@pytest.mark.parametrize(("word", "message"), [("ssa", "pip install"), ("nothing", "choose from")])
def test_a_missing_plugin_or_an_unknown_case_is_one_line(word, message, monkeypatch, capsys):
    monkeypatch.setattr(cards.metadata, "distributions", list)
    assert main(["--plan", word]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
