"""A model on disk: `model.json` with a format version, and Orbax arrays under `weights/`. No pickle."""

import hashlib
import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from flax import nnx

from jaxbearing.errors import DataError
from jaxbearing.method import Method
from jaxbearing.training.features import Scaling

FORMAT_VERSION = 1
STORED = nnx.Not(nnx.RngState)


@dataclass(frozen=True)
class _Version:
    format_version: int


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedOn:
    """What a model knows of its training data. `shapes` are its features'."""

    classes: tuple[str, ...]
    channels: tuple[str, ...]
    sample_rate: float
    scaling: Scaling
    shapes: dict[str, tuple[int, ...]]
    simulated: bool

    def trained_on(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(TrainedOn)}


@dataclass(frozen=True, kw_only=True)
class Description(TrainedOn, _Version):
    method: str
    built_in: bool
    settings: dict[str, Any]
    weights_sha256: str


def claim_empty_folder(folder: str | PathLike) -> Path:
    """Create the folder if need be, and refuse one that holds anything or cannot be written."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise DataError(
            f"{path} already holds other work, which is never overwritten: name a new or empty folder"
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise DataError(f"{path} cannot be written ({error.strerror}): name another folder") from error
    return path.resolve()


def _named(network: nnx.Module) -> dict[str, nnx.Variable]:
    return {".".join(map(str, path)): v for path, v in nnx.to_flat_state(nnx.state(network, STORED))}


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # two seconds to import

    logging.getLogger("absl").setLevel(logging.ERROR)
    return ocp.Checkpointer(ocp.StandardCheckpointHandler())


def save(folder: str | PathLike, method: Method, data: TrainedOn, network: nnx.Module) -> None:
    # Host arrays carry no sharding, so they open on any number of devices.
    arrays = {name: np.asarray(variable[...]) for name, variable in _named(network).items()}
    description = Description(
        format_version=FORMAT_VERSION,
        method=type(method).__name__,
        built_in=type(method).__module__.startswith("jaxbearing."),
        settings=msgspec.to_builtins(method),
        weights_sha256=_digest(arrays),
        **data.trained_on(),
    )
    text = msgspec.json.format(msgspec.json.encode(description))
    path = claim_empty_folder(folder)
    with tempfile.TemporaryDirectory(dir=path, prefix=".saving-") as staging:
        with _checkpointer() as checkpointer:
            checkpointer.save(Path(staging, "weights"), arrays)
        # Orbax needs only that this marker exists, and fills it with the user's absolute path.
        Path(staging, "weights", "commit_success.txt").write_bytes(b"")
        Path(staging, "model.json").write_bytes(text)
        for name in ("weights", "model.json"):  # the description last: with it, the model is whole
            Path(staging, name).rename(path / name)


def read_description(folder: str | PathLike) -> Description:
    path = Path(folder, "model.json")
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format_version) > FORMAT_VERSION:
            raise DataError(
                f"{path} has format {version}, newer than this release's {FORMAT_VERSION}: upgrade"
            )
        return msgspec.json.decode(text, type=Description)
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}): name a saved model's folder") from error
    except msgspec.MsgspecError as error:
        raise DataError(f"{path} is damaged ({error}): restore it from a copy or train again") from error


def restore_weights(folder: str | PathLike, description: Description, network: nnx.Module) -> None:
    """Fill a network, which may be abstract, with the stored arrays."""
    path = Path(folder, "weights").resolve()
    damaged = DataError(f"{path} is missing or damaged: restore it from a copy or train again")
    try:
        with _checkpointer() as checkpointer:
            arrays = checkpointer.restore(path)
        intact = _digest(arrays) == description.weights_sha256
    except Exception as error:  # Orbax and TensorStore report damage with many types
        raise damaged from error
    if not intact:
        raise damaged
    variables = _named(network)
    if {name: v.get_value().shape for name, v in variables.items()} != {
        n: a.shape for n, a in arrays.items()
    }:
        raise DataError(f"{path} does not fit the network that {description.method} builds now")
    for name, variable in variables.items():
        variable.set_value(jax.device_put(arrays[name]))
