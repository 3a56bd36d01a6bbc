"""Each epoch's numbers in a CSV file or in TensorBoard's, as training goes."""

import csv
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from jaxbearing.errors import ArgumentError
from jaxbearing.files import write_whole
from jaxbearing.report.page import file_stem
from jaxbearing.report.table import Table, inert
from jaxbearing.training.review import Epoch

COLUMNS = (
    "epoch",
    "loss",
    "accuracy",
    "validation_loss",
    "validation_accuracy",
    "objective",
    "learning_rate",
)
HISTORY, TENSORBOARD = "history.csv", "tensorboard"  # in an experiment's folder

Log = Callable[[Epoch, str], None]
Rows = dict[tuple[str, str], list[Any]]  # by run and epoch


def logs_in(folder: Path, *, tensorboard: bool) -> list[Log]:
    return [CSVLog(folder / HISTORY), *([TensorBoardLog(folder / TENSORBOARD)] if tensorboard else [])]


class CSVLog:
    """An `on_epoch` callback that keeps a CSV file up to date, with a row for each run and epoch.

    The rows already in the file stay, but for an epoch that a resumed run does again.

    Args:
        path: A new file, or one that this class wrote.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = Path(path)
        self._rows = self._read() if self._path.exists() else {}
        self._has_written = False  # A killed run may have left half a row.

    def __call__(self, epoch: Epoch, run: str = "") -> None:
        self.extend({run: [epoch]})

    def extend(self, histories: Mapping[str, Sequence[Epoch]]) -> None:
        """Add the epochs of several runs, by the names of the runs."""
        rows = {
            (inert(run), str(epoch.epoch or number)): [getattr(epoch, name) for name in COLUMNS[1:]]
            for run, history in histories.items()
            for number, epoch in enumerate(history, 1)
        }
        can_append = self._has_written and not rows.keys() & self._rows.keys()
        self._rows |= rows
        if can_append:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(_as_csv(rows).partition("\n")[2])
        else:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._path, _as_csv(self._rows))
        self._has_written = True

    def _read(self) -> Rows:
        with self._path.open(encoding="utf-8", errors="replace", newline="") as file:
            header, *rows = [*csv.reader(file)] or [["run", *COLUMNS]]
        if header != ["run", *COLUMNS]:
            raise ArgumentError(
                f"{self._path} is no log of epochs, and is never overwritten: name another file"
            )
        return {(row[0], row[1]): row[2:] for row in rows if len(row) == len(header)}


def _as_csv(rows: Rows) -> str:
    return Table(["run", *COLUMNS], [[*key, *numbers] for key, numbers in rows.items()]).csv()


def require_tensorboard() -> None:
    if not find_spec("tensorboardX"):
        raise ArgumentError('TensorBoard files need an extra: in the clone, run pip install ".[tensorboard]"')


class TensorBoardLog:
    """An `on_epoch` callback that writes TensorBoard's event files. It needs the `tensorboard` extra.

    Args:
        folder: For `tensorboard --logdir`. Each named run gets a sub-folder.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        require_tensorboard()
        self._folder = Path(folder)

    def __call__(self, epoch: Epoch, run: str = "") -> None:
        from tensorboardX import SummaryWriter

        numbers = {column: getattr(epoch, column) for column in COLUMNS[1:]}
        numbers |= {f"weight/{branch}": weight for branch, weight in epoch.weights.items()}
        # A writer for each epoch leaves no thread or unwritten event behind, whenever training stops.
        with SummaryWriter(
            str(self._folder / file_stem(run)), filename_suffix=f".{epoch.epoch:06}"
        ) as writer:
            for tag, value in numbers.items():
                if value is not None:
                    writer.add_scalar(tag, value, epoch.epoch)
