"""A model on disk: `model.json` with a format version, and Orbax arrays under `weights/`. No pickle."""

import hashlib
import itertools
import json
import stat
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
from jaxbearing.files import require_free
from jaxbearing.inference.arrays import digest, read_arrays, write_arrays
from jaxbearing.inference.forward import Scaling
from jaxbearing.inference.novelty import Familiarity
from jaxbearing.methods.base import Method, is_built_in, settings_of

FORMAT_VERSION = 3
MAX_DESCRIPTION_BYTES = 2**24
MAX_WEIGHT_BYTES = 2**31
MAX_SETTING = 2**24  # of a built-in method's whole numbers
STORED = nnx.Not(nnx.RngState)


@dataclass(frozen=True)
class _Version:
    format_version: int


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedOn:
    """What a model knows of its training data.

    Attributes:
        shapes: The shape of each feature, without the batch axis.
        familiarity: None in a model from format 1, which cannot flag an unfamiliar signal.
        sharp_filter: Whether to resample with the datasets' filter. A model from format 1 keeps SciPy's.
    """

    classes: tuple[str, ...]
    channels: tuple[str, ...]
    sample_rate: float
    scaling: Scaling
    shapes: dict[str, tuple[int, ...]]
    simulated: bool
    familiarity: Familiarity | None = None
    sharp_filter: bool = True

    def trained_on(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(TrainedOn)}


@dataclass(frozen=True, kw_only=True)
class Description(TrainedOn, _Version):
    method: str
    built_in: bool
    settings: dict[str, Any]
    weights_sha256: str
    sharp_filter: bool = False

    def __post_init__(self) -> None:
        scaling = self.scaling
        for name, shape in self.shapes.items():
            columns = {len(values.get(name, ())) for values in (scaling.means, scaling.deviations)}
            if columns != {shape[-1] if shape else 1} or min(scaling.deviations[name], default=0) <= 0:
                raise ValueError(f"its scaling does not fit the feature {name!r}")
        if len(scaling.channel_rms) != len(self.channels) or min(scaling.channel_rms, default=0) <= 0:
            raise ValueError("its scaling does not fit its channels")
        if self.sample_rate <= 0 or not 0 < len(set(self.classes)) == len(self.classes):
            raise ValueError("it needs a sample rate and distinct classes")
        if self.built_in and max(_whole_numbers([self.settings, self.shapes]), default=0) > MAX_SETTING:
            raise ValueError(f"a size in it is over the limit of {MAX_SETTING}")


def _whole_numbers(tree: Any) -> list[int]:
    return [abs(leaf) for leaf in jax.tree.leaves(tree) if isinstance(leaf, int)]


def _seal(entries: Mapping[str, Any]) -> str:
    """A checksum of the description's values, so that a changed digit cannot pass for another model."""
    return hashlib.sha256(json.dumps({**entries, "sha256": None}, sort_keys=True).encode()).hexdigest()


def named_variables(network: nnx.Module) -> dict[str, nnx.Variable]:
    return {".".join(map(str, path)): v for path, v in nnx.to_flat_state(nnx.state(network, STORED))}


def weight_shapes(network: nnx.Module) -> dict[str, tuple[int, ...]]:
    return {name: variable.get_value().shape for name, variable in named_variables(network).items()}


def save(folder: str | PathLike, method: Method, data: TrainedOn, network: nnx.Module) -> None:
    # Host arrays carry no sharding, so they open on any number of devices.
    arrays = {name: np.asarray(variable[...]) for name, variable in named_variables(network).items()}
    description = Description(
        format_version=FORMAT_VERSION,
        method=type(method).__name__,
        built_in=is_built_in(method),
        settings=settings_of(method),
        weights_sha256=digest(arrays),
        **data.trained_on(),
    )
    entries = msgspec.json.decode(msgspec.json.encode(description))
    text = msgspec.json.format(msgspec.json.encode({**entries, "sha256": _seal(entries)}))
    require_free(Path(folder))
    try:
        (path := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=path, prefix=".saving-")
    except OSError as error:
        raise DataError(f"{folder} cannot be written ({error.strerror}): name another folder") from error
    with scratch as staging:
        write_arrays(Path(staging, "weights"), arrays)
        Path(staging, "model.json").write_bytes(text)
        for name in ("weights", "model.json"):  # the description last: with it, the model is whole
            Path(staging, name).rename(path / name)


def read_description(folder: str | PathLike) -> Description:
    path = Path(folder, "model.json")
    try:
        if not stat.S_ISREG(path.stat().st_mode) or path.stat().st_size > MAX_DESCRIPTION_BYTES:
            raise ValueError(f"it is not a file of at most {MAX_DESCRIPTION_BYTES >> 20} MiB")
        entries = msgspec.json.decode(path.read_bytes())
        if (version := msgspec.convert(entries, _Version).format_version) <= FORMAT_VERSION:
            if version != 1 and entries.get("sha256") != _seal(entries):
                raise ValueError("its checksum does not match")
            return msgspec.convert(entries, Description)
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}): name a saved model's folder") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged ({error}): restore it from a copy or train again") from error
    raise DataError(f"{path} has format {version}, newer than this release's {FORMAT_VERSION}: upgrade")


def _rationed_rngs(draws: int, refusal: Exception) -> nnx.Rngs:
    """Streams that stop a network from growing without end, as a forged depth would have it."""
    drawn = itertools.count()

    class Rationed(nnx.Rngs):
        @property
        def params(self) -> nnx.RngStream:
            if next(drawn) > draws:
                raise refusal
            return self.default

    return Rationed(0)


def restore_network(folder: str | PathLike, description: Description, method: Method) -> nnx.Module:
    """The method's network with the stored weights, ready to predict."""
    path = Path(folder, "weights").resolve()
    try:
        arrays = read_arrays(path, limit=MAX_WEIGHT_BYTES)
        if digest(arrays) != description.weights_sha256:
            raise ValueError("the checksum does not match")
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"{path} is missing or damaged: restore it from a copy or train again") from error
    misfit = DataError(f"{path} does not fit the network that {description.method} builds now")

    def build() -> nnx.Module:
        rngs = _rationed_rngs(2 * len(arrays), misfit)
        return method.network(description.shapes, len(description.classes), rngs)

    # Abstract, so that no initial weights are drawn. Random streams are not stored, and start afresh.
    try:
        network = nnx.eval_shape(build)
    except (ArithmeticError, LookupError, MemoryError, TypeError, ValueError) as error:
        raise misfit from error
    variables, familiarity = named_variables(network), description.familiarity
    if weight_shapes(network) != {name: array.shape for name, array in arrays.items()}:
        raise misfit
    if familiarity and not familiarity.fits(len(description.channels), method.window):
        raise DataError(f"{folder} is damaged (its familiarity): restore it from a copy or train again")
    if jax.tree.leaves(nnx.state(network, nnx.RngState)):
        nnx.update(network, jax.jit(lambda: nnx.state(build(), nnx.RngState))())
    for name, variable in variables.items():
        variable.set_value(jax.device_put(arrays[name]))
    network.eval()
    return network
