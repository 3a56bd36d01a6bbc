"""`jb.fit` and `jb.evaluate`: one run, whose model goes back to the caller."""

from collections.abc import Iterable, Sequence
from os import PathLike

from jaxbearing.data.recording import Recording
from jaxbearing.data.splits import Protocol, in_every_condition
from jaxbearing.data.windows import Windows
from jaxbearing.errors import ArgumentError, require
from jaxbearing.evaluation.holdout import Result, divide
from jaxbearing.inference.model import Model
from jaxbearing.methods.base import Method, ScikitMethod
from jaxbearing.runs.folder import as_begun
from jaxbearing.runs.holdout import train_and_score
from jaxbearing.runs.training import Training
from jaxbearing.training.loop import Progress, no_progress
from jaxbearing.training.preparation import check_seed, prepare, with_epochs


def fit(
    method: Method,
    recordings: Iterable[Recording],
    *,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Model:
    """Train on all the recordings. `jb.evaluate` holds some out and scores the result.

    Args:
        epochs: In place of the recipe's.
        devices: How many to train on. By default, every GPU.
        channels: Their names, in the order that the method reads them. By default the first ones.
        checkpoints: A folder to save the run in as it goes. The same call then goes on from there.
    """
    method = as_begun(with_epochs(method, epochs), checkpoints)
    check_seed(seed)
    if isinstance(method, ScikitMethod):
        raise ArgumentError(f"{method.name} has no network, so it makes no model: score it with jb.compare")
    recordings = list(recordings)
    method = method.adapted_to(recordings) if recordings else method
    recordings, hop = prepare(method, recordings, channels)
    windows = Windows.cut(recordings, method.window, hop)
    model, _ = Training(method, windows, windows[:0], seed, devices).run(checkpoints, progress or no_progress)
    assert isinstance(model, Model)
    return model.fit_novelty(windows)


def evaluate(
    method: Method,
    recordings: Iterable[Recording],
    *,
    protocol: Protocol | None = None,
    condition: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    devices: int | None = None,
    channels: Sequence[str] | None = None,
    progress: Progress | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Result:
    """Split by `protocol` (by default the strictest that the data allows), train, and score the test set.

    The seed draws the split, the weights and the order of the windows. Under the `condition` protocol,
    `condition` is the one to train on; `jb.compare` takes each in turn. The other options are `jb.fit`'s.
    """
    recordings = list(recordings)
    method = as_begun(with_epochs(method, epochs), checkpoints)
    check_seed(seed)
    fits = condition is None or protocol == "condition"
    require(fits, "condition", condition, "left out, but under the condition protocol")
    if protocol == "condition":
        recordings = in_every_condition(recordings)
    method = method.adapted_to(recordings) if recordings else method
    sets = divide(
        method, *prepare(method, recordings, channels), protocol=protocol, condition=condition, seed=seed
    )
    training = Training(method, sets.train, sets.validation, seed, devices)
    return train_and_score(training, sets, checkpoints, progress or no_progress)
