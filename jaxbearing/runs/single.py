"""`jb.fit`, `jb.evaluate` and `jb.adapt`: one run, whose model goes back to the caller."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import jax

from jaxbearing.data.recording import Recording, as_recordings
from jaxbearing.data.splits import Protocol, Split, check_protocol, in_every_condition
from jaxbearing.data.windows import Windows, conform, hop_for
from jaxbearing.errors import ArgumentError, require
from jaxbearing.evaluation.evidence import gather_evidence
from jaxbearing.evaluation.holdout import Result, divide, with_own_test_set, without_test_set
from jaxbearing.evaluation.results import Summary, record, summarise
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, ScikitMethod
from jaxbearing.methods.targets import TARGETS
from jaxbearing.report import run_page, run_tables
from jaxbearing.runs.folder import as_begun
from jaxbearing.runs.holdout import train_and_score
from jaxbearing.runs.publishing import Outputs, publish_in_new_folder
from jaxbearing.runs.training import Training
from jaxbearing.training import transfer
from jaxbearing.training.loop import OnEpoch, Progress, no_progress
from jaxbearing.training.preparation import (
    as_channels,
    check_callback,
    check_folder,
    check_seed,
    prepare,
    with_epochs,
)
from jaxbearing.training.table import FeatureTable


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """What `jb.evaluate` returns. Print it for the scores and their caveats."""

    def __repr__(self) -> str:
        method, protocol = self.model.method.name, self.split.protocol
        return f"Evaluation({method}, {protocol=}, accuracy={self.scores.accuracy:.4f})"

    def __str__(self) -> str:
        return run_tables.section(self._summary()).text()

    def save(self, folder: str | PathLike[str]) -> None:
        """Write all that an experiment's command does into a new or empty folder."""
        summary = self._summary()
        outputs = Outputs(summary, self.model, lambda: run_page.render(summary, gather_evidence(self)))
        publish_in_new_folder(outputs, Path(folder), {f"{summary.method}, seed {self.seed}": self.history})

    def _summary(self) -> Summary:
        summary = summarise([record(self)])
        return replace(summary, dataset="simulated" if summary.simulated else "recordings")


def fit(
    method: Method,
    recordings: Iterable[Recording],
    *,
    init: Model | None = None,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    on_epoch: OnEpoch | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Model:
    """Train a method on all the recordings. `jb.evaluate` holds some out and scores the result.

    A recipe with `patience` does hold out its validation share here, to know when to stop.

    Args:
        method: Such as `jb.methods.MFFD()`.
        recordings: With labels. `jb.from_arrays` makes them from arrays.
        init: A model to fine-tune, with the same features and network. Its sample rate and scaling are
            kept, and so are the classifier's weights for the classes that have the same name.
        epochs: In place of the recipe's.
        seed: Draws the first weights, the augmentation and the order of the windows.
        devices: How many to train on. By default, every GPU.
        channels: Their names, in the order that the method reads them. By default the first ones.
        progress: Called with the steps done, the steps in all, and a status.
        on_epoch: Called with each epoch's `jb.Epoch`.
        checkpoints: A folder to save the run in as it goes. The same call then goes on from there.

    Returns:
        The trained model.
    """
    method = _checked(method, init, epochs, seed, progress, on_epoch, checkpoints)
    if isinstance(method, ScikitMethod):
        raise ArgumentError(f"{method.name} has no network, so it makes no model: score it with jb.compare")
    recordings = _in_order_of(init, as_recordings(recordings))
    method = method.adapted_to(recordings)
    recordings, hop = prepare(method, recordings, channels, init)
    windows = Windows.cut(recordings, method.window, hop)
    windows, validation = (
        without_test_set(method, recordings, hop, seed) if method.recipe.patience else (windows, windows[:0])
    )
    training = Training(method, windows, validation, seed, devices, init)
    model, _ = training.run(checkpoints, progress or no_progress, on_epoch=on_epoch)
    assert isinstance(model, Model)
    return model.fit_novelty(windows)


def evaluate(
    method: Method,
    recordings: Iterable[Recording],
    *,
    test: Iterable[Recording] | None = None,
    protocol: Protocol | None = None,
    condition: str | None = None,
    init: Model | None = None,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    on_epoch: OnEpoch | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Evaluation:
    """Hold out a test set, train a method on the rest, and score it.

    The options that are not listed are those of `jb.fit`. The seed also draws the split.

    Args:
        test: A test set of your own, such as another machine's. Its labels must be among those of
            `recordings`, and all are resampled to the lowest rate among them.
        protocol: How to hold a test set out of `recordings`. By default the strictest that they allow.
        condition: The load or speed to train on, under the `condition` protocol.

    Returns:
        The model with its `scores`, `history` and `split`. Its `save` writes the report.
    """
    method = _checked(method, init, epochs, seed, progress, on_epoch, checkpoints)
    recordings = _in_order_of(init, as_recordings(recordings))
    check_protocol(protocol, condition)
    sets: Split
    if test is not None:
        require(protocol is None, "protocol", protocol, "left out where a test set is given")
        test = as_recordings(test, "test")
        method = method.adapted_to(recordings + test)
        sets = with_own_test_set(method, recordings, test, channels, init, seed)
    else:
        recordings = in_every_condition(recordings) if protocol == "condition" else recordings
        method = method.adapted_to(recordings)
        prepared = prepare(method, recordings, channels, init)
        sets = divide(method, *prepared, protocol=protocol, condition=condition, seed=seed)
    training = Training(method, sets.train, sets.validation, seed, devices, init)
    result = train_and_score(training, sets, checkpoints, progress or no_progress, on_epoch=on_epoch)
    return Evaluation(**vars(result))


def adapt(
    model: Model, recordings: Iterable[Recording], *, channels: Sequence[str] | None = None, seed: int = 0
) -> Model:
    """Adapt a model to another machine without labels, by measuring its statistics anew (AdaBN).

    No weight changes. The channels' levels, the features' scaling and BatchNorm's statistics become those of
    the recordings, which also become what the model takes as familiar. So the recordings must hold the
    classes in about the same mix as training did: healthy ones alone will not do.

    Args:
        model: A trained model, which stays as it is.
        recordings: Of the other machine. Their labels are not read.
        channels: Their names, in the order of the model's. By default the model's own names.
        seed: Draws the augmentation, which is the same as in training.

    Returns:
        The adapted model.
    """
    require(isinstance(model, Model), "model", model, "a jb.Model")
    check_seed(seed)
    names = model.channels if channels is None else tuple(as_channels(channels))
    require(
        len(set(names)) == len(model.channels), "channels", channels, f"{len(model.channels)} different names"
    )
    method = model.method
    conformed = [conform(each, names, model.sample_rate, method.window) for each in as_recordings(recordings)]
    hop = hop_for(conformed, method.window, method.hop, method.recipe.min_windows)
    windows = Windows.cut(conformed, method.window, hop)
    table = FeatureTable.for_training(method, windows, seed, (jax.local_devices()[0],))
    adapted = transfer.with_statistics_of(table, model, seed)
    return replace(adapted, channels=names).fit_novelty(windows)


def _checked(
    method: Method,
    init: Model | None,
    epochs: int | None,
    seed: int,
    progress: Progress | None,
    on_epoch: OnEpoch | None,
    checkpoints: str | PathLike[str] | None,
) -> Method:
    method = with_epochs(method, epochs)
    require(isinstance(init, Model | None), "init", init, "a jb.Model, such as jb.load_model gives")
    require(
        init is None or init.method.target == method.target, "init", init, "a model with the method's target"
    )
    require(init is None or not isinstance(method, ScikitMethod), "init", init, "left out without a network")
    check_folder("checkpoints", checkpoints)
    check_seed(seed)
    check_callback("progress", progress)
    check_callback("on_epoch", on_epoch)
    return as_begun(method, checkpoints)


def _in_order_of(init: Model | None, recordings: list[Recording]) -> list[Recording]:
    """With the same classes, a fine-tuned model has them in the same order."""
    if init is None or init.method.target != "class":
        return recordings
    classes = TARGETS["class"].classes(recordings)
    if classes == init.classes or set(classes) != set(init.classes):
        return recordings
    return [replace(each, class_index=init.classes.index(str(each.label))) for each in recordings]
