import json
import platform
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from itertools import chain, count, groupby, repeat
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl

from benchmarks import cases, ceilings, harness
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


def test_a_yardstick_is_not_compared_and_a_slow_side_gets_fewer_rounds(costing):
    peer = Peer("tenth", lambda: costing(0.1, None), 0.7, error=None, items=1)
    _, theirs = measure(Workload("w", costing(2), [peer], items=10), rounds=5)
    assert (theirs.status, theirs.error, theirs.ratio) == ("timed", None, pytest.approx(0.5))
    assert (costing.log.count(2), costing.log.count(0.1)) == (2 + 3, 2 + 5)  # with the first and for memory


def test_a_long_job_is_timed_by_its_only_run(costing):
    peer = Peer("p", lambda: costing(1, first=90), 2, 1e-6)
    ours, theirs = measure(Workload("w", costing(2, first=60), [peer], once=True))
    assert (ours.seconds_per_item, theirs.ratio, costing.log) == (60, 1.5, [2, 1])


def test_pytorch_without_cuda_is_missing_where_jax_has_a_gpu(monkeypatch):
    monkeypatch.setattr(harness.jax, "default_backend", lambda: "gpu")
    cuda = SimpleNamespace(is_available=lambda: True)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    assert harness.torch_device() == "cuda"
    cuda.is_available = lambda: False
    with pytest.raises(ImportError):
        harness.torch_device()


def test_the_command_prints_a_table_and_writes_json_markdown_and_a_plot(
    costing, monkeypatch, tmp_path, capsys
):
    peers = [
        Peer("[near]", lambda: costing(0.03), 2, 1e-6),
        Peer("gone", absent, 2, 1e-6),
        Peer("wrong", lambda: costing(0.03, -OUTPUT), 2, 1e-6),
    ]
    ours = partial(lambda _: costing(0.02)(), np.zeros(2))
    monkeypatch.setattr(cases, "workloads", lambda *_: [Workload("w", ours, peers, flops=2, memory_goal=1e7)])
    monkeypatch.setattr(harness, "peak_bytes", lambda _: 2e7 + OUTPUT.nbytes)
    monkeypatch.setattr(harness.jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(harness.jax.config, "update", lambda *_: None)
    monkeypatch.setattr(ceilings, "flops_per_second", lambda: 1000)
    monkeypatch.setattr(ceilings, "bytes_per_second", lambda: 16_000)
    assert main(["ssa", "--plain-allocator", "--json", str(tmp_path / "results.json")]) == 1
    printed = capsys.readouterr().out
    assert all(text in printed for text in ["[near]", "1.50x", "2x missed", "missing", "disagrees"])
    assert all(text in printed for text in ["25% memory", "10 MB missed", "allocator is as it comes"])
    report = json.loads((tmp_path / "results.json").read_text())
    assert [row["status"] for row in report["results"]] == ["timed", "timed", "missing", "disagrees"]
    assert report["versions"]["numpy"] == np.__version__
    assert report["hardware"]["cores"] >= 1
    assert report["results"][0]["share_of_ceiling"] == pytest.approx({"matrix": 0.1, "memory": 0.25})

    main(["--show", str(tmp_path / "results.json"), "--markdown", "--plot", str(tmp_path / "ratios.svg")])
    row = "| w | 20 ms | 0.0 s | *20 MB* (goal 10 MB) | 25% memory | *1.5x* | missing | disagrees |"
    assert row in capsys.readouterr().out
    assert "1.50x [near]" in (tmp_path / "ratios.svg").read_text()


def test_the_ceilings_count_operations_and_both_directions(monkeypatch):
    for name, value in {"MATRIX_SIDE": 8, "STREAM_NUMBERS": 100, "perf_counter": count().__next__}.items():
        monkeypatch.setattr(ceilings, name, value)
    monkeypatch.setattr(ceilings.jax, "default_backend", lambda: "cpu")
    assert (ceilings.flops_per_second(), ceilings.bytes_per_second()) == (2 * 8**3, 800)


def test_every_case_imports_without_tfds_and_loads_no_peer():
    code = (
        "import sys; sys.modules.update(tensorflow_datasets=None); from benchmarks import cases;"
        "[__import__(f'benchmarks.cases.{name}') for name in cases.names()];"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "spectrogram, ssa"),
        (["--json", "no/such/f.json"], "folder"),
        (["--plot", "ratios.txt"], ".png"),
        (["--show", "no/such/f.json"], "--json wrote"),
    ],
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


def test_a_peer_that_leaves_the_thread_pools_narrowed_slows_no_other(costing):
    seen, tick = set(), costing(1.0)

    def look():
        seen.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        return tick()

    entry = harness._Entry(harness.Result("next peer", 1), look)
    with threadpoolctl.threadpool_limits(1):
        entry.turn()
    assert max(seen) > 1 or harness.CORES == 1
