import json
import platform
from contextlib import nullcontext
from itertools import chain, groupby, repeat

import numpy as np
import pytest

from benchmarks import cases, harness
from benchmarks.__main__ import main
from benchmarks.harness import Peer, Workload, measure

OUTPUT = np.arange(1.0, 9.0)


@pytest.fixture
def costing(monkeypatch):
    """Makes calls that advance a pretend clock, and logs their order."""
    now = [0.0]
    monkeypatch.setattr(harness, "perf_counter", lambda: now[0])
    monkeypatch.setattr(harness, "wait_until_idle", lambda: None)

    def make(seconds, output=OUTPUT, first=None):
        def call():
            now[0] += first if first and seconds not in make.log else seconds
            make.log.append(seconds)
            return output

        return call

    make.log = []
    return make


def absent():
    import a_peer_that_is_not_installed  # noqa: F401


def test_ratio_is_per_item_and_leaves_out_the_first_call(costing):
    peer = Peer("subset", lambda: costing(0.03, OUTPUT[:2]), goal=2, tolerance=1e-6, items=2)
    ours, theirs = measure(Workload("w", costing(0.02, first=7), [peer], items=8), rounds=3)
    assert (ours.first_call_seconds, ours.seconds_per_item, theirs.ratio) == pytest.approx((7, 0.0025, 6))
    assert [seconds for seconds, _ in groupby(costing.log)][2:8] == [0.02, 0.03] * 3


def test_the_fastest_setting_that_agrees_is_used(costing):
    settings = {"slow": costing(0.09), "wrong": costing(0.01, -OUTPUT), "fast": costing(0.04)}
    _, theirs = measure(Workload("w", costing(0.02), [Peer("p", lambda: settings, 2, 1e-6)]), rounds=1)
    assert (theirs.setting, theirs.ratio) == ("fast", pytest.approx(2))


def test_one_lucky_turn_does_not_hide_the_faster_thread_count(costing, monkeypatch):
    threads = []
    monkeypatch.setattr(harness, "threadpool_limits", lambda count: nullcontext(threads.append(count)))
    on_all = chain([0.06, 0.06], repeat(0.5))

    def call():
        return costing(0.1 if threads[-1:] == [1] else next(on_all))()

    peer = Peer("p", lambda: call, 2, 1e-6, try_one_thread=True)
    _, theirs = measure(Workload("w", costing(0.05), [peer]), rounds=3)
    assert (theirs.setting, theirs.ratio) == ("one thread", pytest.approx(2))


@pytest.mark.parametrize("output", [OUTPUT * 1.001, OUTPUT * np.nan, OUTPUT[None]])
def test_a_peer_that_disagrees_gets_no_ratio(costing, output):
    peer = Peer("p", lambda: costing(0.04, output), 2, 1e-4)
    _, theirs = measure(Workload("w", costing(0.02), [peer]), rounds=1)
    assert (theirs.status, theirs.ratio) == ("disagrees", None)


def test_the_command_prints_a_table_and_writes_json(costing, monkeypatch, tmp_path, capsys):
    peers = [
        Peer("[near]", lambda: costing(0.03), 2, 1e-6),
        Peer("gone", absent, 2, 1e-6),
        Peer("wrong", lambda: costing(0.03, -OUTPUT), 2, 1e-6),
    ]
    monkeypatch.setattr(cases, "workloads", lambda case, quick: [Workload("w", costing(0.02), peers)])
    assert main(["ssa", "--json", str(tmp_path / "results.json")]) == 1
    printed = capsys.readouterr().out
    assert all(text in printed for text in ["[near]", "1.50x", "2x missed", "missing", "disagrees"])
    report = json.loads((tmp_path / "results.json").read_text())
    assert [row["status"] for row in report["results"]] == ["timed", "timed", "missing", "disagrees"]
    assert report["versions"]["numpy"] == np.__version__
    assert report["hardware"]["cores"] >= 1


@pytest.mark.parametrize(
    ("arguments", "message"), [(["nothing"], "spectrogram, ssa"), (["--json", "no/such/f.json"], "folder")]
)
def test_a_mistake_is_one_line_before_any_timing(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_waits_while_the_process_uses_the_cpu(monkeypatch):
    readings = [0, 1, 1, 2, 2, 2]
    monkeypatch.setattr(harness, "process_time", lambda: readings.pop(0))
    harness.wait_until_idle(limit_seconds=60)
    assert not readings


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="peak memory is measured on Linux only")
def test_peak_memory_sees_a_freed_temporary():
    assert harness.peak_bytes(lambda: np.ones(10**7).sum()) == pytest.approx(8e7, rel=0.2)
