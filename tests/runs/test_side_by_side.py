"""Several runs at once: on a CPU's cores, on several devices, and as seeds in one program."""

import threading
from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing import backend, worker
from jaxbearing.runs import holdout, schedule, training
from jaxbearing.training import checkpoints
from jaxbearing.training.stepper import Stepper
from tests.toy import Toy, tones

SLOW = Toy(hop=12, recipe=jb.Recipe(epochs=3, learning_rate=0.01, draws=2))
SVM = jb.methods.SVM(window=32, hop=32, recipe=jb.Recipe(draws=1, min_windows=0))


def histories(comparison):
    return {row: [run.history for run in each.runs] for row, each in comparison.summaries.items()}


def losses(comparison):
    return [
        [(e.loss, e.validation_loss) for e in run] for row in histories(comparison).values() for run in row
    ]


@pytest.fixture(scope="module")
def one_by_one():
    return jb.compare([SLOW], tones(), repeats=3, workers=1)


@pytest.fixture
def workers_seen(monkeypatch):
    """The worker of every run that is really made, by seed."""
    seen, train_and_score = {}, holdout.train_and_score

    def spy(job, *arguments, **options):
        seen[job.seed] = worker.current.get()
        return train_and_score(job, *arguments, **options)

    monkeypatch.setattr(holdout, "train_and_score", spy)
    return seen


def test_runs_overlap_and_each_gives_exactly_what_it_gives_alone(one_by_one, monkeypatch):
    both_training, tables_for = threading.Barrier(2, timeout=60), training.tables_for

    def meet(method, windows, validation, seed, *others):
        if seed < 2:
            both_training.wait()
        return tables_for(method, windows, validation, seed, *others)

    monkeypatch.setattr(training, "tables_for", meet)
    calls = []
    found = jb.compare(
        [SLOW],
        tones(),
        repeats=3,
        workers=2,
        progress=lambda done, total, _: calls.append((done / total, threading.current_thread())),
    )
    assert histories(found) == histories(one_by_one)
    assert {thread for _, thread in calls} == {threading.current_thread()}
    shares = [share for share, _ in calls]
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("stop", [KeyboardInterrupt, RuntimeError])
def test_a_stop_ends_every_worker_and_loses_no_step(one_by_one, tmp_path, monkeypatch, stop):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "TIME_SHARE", np.inf)

    def stop_in_second_epoch(done, total, status):
        if "epoch 2" in status:
            raise stop

    options = {"repeats": 3, "workers": 2, "folder": tmp_path}
    with pytest.raises(stop):
        jb.compare([SLOW], tones(), progress=stop_in_second_epoch, **options)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("jaxbearing.runs")]
    statuses = []
    resumed = jb.compare([SLOW], tones(), progress=lambda *call: statuses.append(call[2]), **options)
    assert any("resuming at step" in status for status in statuses)
    assert histories(resumed) == histories(one_by_one)


@dataclass(frozen=True, kw_only=True)
class Broken(Toy):
    def network(self, shapes, classes, rngs):
        raise ValueError("no network today")


@pytest.mark.parametrize("platform", ["cpu", "accelerator"])
def test_the_error_of_one_run_reaches_the_caller(platform):
    with backend.forms(platform), pytest.raises(ValueError, match="no network today"):
        jb.compare([Broken(), SLOW], tones(), repeats=3, workers=6)


def test_equal_rows_share_one_run(tmp_path, workers_seen):
    rows = histories(jb.compare([SLOW, SLOW], tones(), repeats=2, workers=4, folder=tmp_path))
    assert rows["Toy"] == rows["Toy (2)"]
    assert len(list(tmp_path.glob("*-*.json"))) == len(workers_seen) == 2


@pytest.mark.parametrize(
    ("method", "free_bytes", "has_workers"), [(SVM, 2**40, True), (SVM, 2**31, False), (Toy(), 2**40, False)]
)
def test_by_default_built_in_methods_get_the_cores_that_memory_allows(
    monkeypatch, tmp_path, workers_seen, method, free_bytes, has_workers
):
    monkeypatch.setattr(backend, "THREADS", 2)
    monkeypatch.setattr(schedule.joblib, "cpu_count", lambda: 2)
    memory = schedule.psutil.virtual_memory()._replace(available=2**40)
    monkeypatch.setattr(schedule.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(schedule, "CONTAINER_MEMORY", tmp_path / "memory.max")
    schedule.CONTAINER_MEMORY.write_text(f"{free_bytes}\n")
    jb.compare([method], tones(), repeats=2)
    assert [each is not None for each in workers_seen.values()] == [has_workers] * 2


def test_each_accelerator_gets_runs_and_further_seeds_train_together(one_by_one, workers_seen, monkeypatch):
    widths, advance_together = [], Stepper.advance_together

    def spy(stepper, works):
        widths.append(len(works))
        return advance_together(stepper, works)

    monkeypatch.setattr(Stepper, "advance_together", spy)
    with backend.forms("accelerator"):
        found = jb.compare([SLOW], tones(), repeats=3, workers=4)
    first, second = jax.local_devices()[:2]
    assert {seed: each.device for seed, each in workers_seen.items()} == {0: first, 1: first, 2: second}
    assert set(widths) == {2}
    np.testing.assert_allclose(losses(found), losses(one_by_one), rtol=1e-3)


def test_seeds_that_stop_early_at_different_epochs_train_together_as_they_do_alone(monkeypatch):
    monkeypatch.setattr(jax, "local_devices", lambda *_: jax.devices()[:1])
    method = replace(SLOW, recipe=jb.Recipe(epochs=12, learning_rate=0.3, patience=1))
    noisy = [
        replace(r, channels={"x": r.channels["x"] + np.random.default_rng(0).normal(0, 2, 3300)})
        for r in tones()
    ]
    with backend.forms("accelerator"):
        alone, together = (losses(jb.compare([method], noisy, repeats=3, workers=n)) for n in (1, 3))
    assert len({len(run) for run in alone}) > 1
    for ours, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-3)


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", 10**6])
def test_a_wrong_count_of_workers_is_refused(workers):
    for call in (lambda: jb.Setup(workers=workers), lambda: jb.compare([SLOW], tones(), workers=workers)):
        with pytest.raises(jb.ArgumentError, match="workers"):
            call()
