"""The one runner: a list of runs, each with one identity, each done once, in one folder."""

import shutil
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import jax

from jaxbearing.runs.feature_cache import FeatureCache
from jaxbearing.runs.logs import Log
from jaxbearing.runs.records import Earlier, checkpoints_of, store_record, stored_record
from jaxbearing.runs.run import Product, Record, Run
from jaxbearing.runs.schedule import schedule
from jaxbearing.runs.threads import Threads
from jaxbearing.training.loop import Progress
from jaxbearing.training.parallel import is_first_process
from jaxbearing.training.review import Epoch
from jaxbearing.training.together import SeedGroup

STEPS_SHOWN = 1000  # of each run, in the progress of the whole
DONE = "done"


def run_all(
    runs: Sequence[Run[Record, Product]],
    folder: Path | None,
    progress: Progress,
    earlier: Earlier = lambda run: None,
    logs: Sequence[Log] = (),
    workers: int | None = None,
) -> tuple[list[Record], list[Product]]:
    """Do the runs that have not finished in `folder`, whose lock the caller holds.

    Args:
        earlier: Finds a run's record in the layout of an earlier release.
        logs: Each gets every epoch's numbers, with its run's label. Like `progress`, each is called in the
            caller's thread.
        workers: The most runs to do at once. By default, as many as the machine has room for.

    Returns:
        Every run's record, and the product of each run that `is_shown`.
    """
    runner = _Runner(runs, folder, progress, earlier, logs)
    # Runs that train alike would share a folder of checkpoints, so only the first of them has company.
    firsts = sorted({run.training.key: index for index, run in reversed([*enumerate(runs)])}.values())
    if planned := schedule([runs[index].training for index in firsts], workers):
        runner.side_by_side(planned.devices, [[firsts[at] for at in group] for group in planned.groups])
    for index in range(len(runs)):
        if index not in runner.records:
            runner.do(index)
    records = [runner.records[index] for index in range(len(runs))]
    return records, [runner.products[index] for index, run in enumerate(runs) if run.is_shown]


class _Runner:
    """Does runs by their index, in any order and from any thread."""

    def __init__(
        self,
        runs: Sequence[Run],
        folder: Path | None,
        progress: Progress,
        earlier: Earlier,
        logs: Sequence[Log],
    ) -> None:
        self.records: dict[int, Any] = {}
        self.products: dict[int, Any] = {}
        self._runs, self._folder, self._earlier = runs, folder, earlier
        self._progress, self._logs = progress, logs
        self._shown = [0] * len(runs)
        self._cache, self._threads = FeatureCache(), Threads()

    def do(self, index: int) -> None:
        run, folder = self._runs[index], self._folder
        report = partial(self._threads.in_owner(self._report), index)
        log = partial(self._threads.in_owner(self._log), run.label)
        record = stored_record(run, folder, self._earlier) if folder else None
        checkpoints = folder and checkpoints_of(run, folder)
        if record is None or run.is_shown:
            fresh, product = run.execute(checkpoints, report, self._cache, log)
            if run.is_shown:
                self.products[index] = product
            if record is None:
                record = fresh
                store_record(run, record, folder)
        if checkpoints and is_first_process() and not run.is_shown:
            shutil.rmtree(checkpoints, ignore_errors=True)
        self.records[index] = record
        report(1, 1, DONE)

    def side_by_side(self, devices: Sequence[jax.Device], groups: Sequence[Sequence[int]]) -> None:
        """The first group, which holds any run that is shown, goes to the first device."""
        waiting = iter(groups[len(devices) :])  # Threads can share the iterator of a list.

        def work_through(first: Sequence[int]) -> None:
            for group in chain([first], waiting):
                self._do_together(group)

        jobs = [partial(work_through, first) for first in groups]
        self._threads.run(list(zip(devices, jobs, strict=False)))

    def _do_together(self, indices: Sequence[int]) -> None:
        if len(indices) == 1:
            self.do(indices[0])
            return
        group = SeedGroup(len(indices))

        def as_member(index: int) -> None:
            with group.membership():
                self.do(index)
            self._cache.release()

        self._cache.release()
        self._threads.beside([partial(as_member, index) for index in indices])

    def _report(self, index: int, done: int, total: int, status: str) -> None:
        self._shown[index] = STEPS_SHOWN if status == DONE else (STEPS_SHOWN - 1) * done // total
        whole = len(self._runs) * STEPS_SHOWN
        self._progress(sum(self._shown), whole, f"{self._runs[index].label}: {status}")

    def _log(self, label: str, epoch: Epoch) -> None:
        for log in self._logs:
            log(epoch, label)
