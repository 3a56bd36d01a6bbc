"""A model as one `jax.export` artefact: from raw windows to probabilities, on JAX alone."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.errors import DataError
from jaxbearing.inference.forward import Network, forward
from jaxbearing.inference.novelty import screen
from jaxbearing.inference.storage import TrainedOn
from jaxbearing.methods.base import Context, Method

PLATFORMS = ("cpu", "cuda")


def _describe(method: Method, data: TrainedOn) -> dict[str, Any]:
    arguments = {"windows": ["batch", len(data.channels), method.window]}
    if method.needs_physics:
        arguments |= {"rpm": ["batch"], "orders": ["batch", len(FAULT_TYPES)]}
    return {
        "method": method.name,
        "target": method.target,
        "classes": list(data.classes),
        "channels": list(data.channels),
        "sample_rate": data.sample_rate,
        "window": method.window,
        "hop": method.hop,
        "arguments": arguments,
        "flags_unfamiliar": data.familiarity is not None,
        "simulated": data.simulated,
    }


@contextmanager
def _without_source_paths() -> Iterator[None]:
    """JAX would note each operation's Python files, and with them the user's folders."""
    option = "jax_traceback_in_locations_limit"
    before = getattr(jax.config, option)
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _export(method: Method, data: TrainedOn, network: Network, arguments: dict) -> jax.export.Exported:
    scaling, activation = (
        data.scaling.arrays(),
        jax.nn.softmax if method.target == "class" else jax.nn.sigmoid,
    )

    def probabilities(windows: Array, *physics: Array) -> Array:
        batch = windows.shape[0]
        physics = physics or (jnp.full(batch, jnp.nan), jnp.full((batch, len(FAULT_TYPES)), jnp.nan))
        context = Context(jnp.full(batch, data.sample_rate), *physics)
        output = forward(method, network, scaling, windows, context)
        return activation(screen(method, data.familiarity, scaling, windows, output)[0])

    (batch,) = jax.export.symbolic_shape("batch")
    shapes = [jax.ShapeDtypeStruct((batch, *shape[1:]), jnp.float32) for shape in arguments.values()]
    with jax.numpy_rank_promotion("allow"), jax.enable_x64(False), _without_source_paths():
        return jax.export.export(jax.jit(probabilities), platforms=PLATFORMS)(*shapes)


def export(file: str | PathLike, method: Method, data: TrainedOn, network: Network) -> dict[str, Any]:
    path, description = Path(file), _describe(method, data)
    try:
        with path.open("xb") as stream:
            try:
                exported = _export(method, data, network, description["arguments"])
                # The name is the format's one free text, and so the description travels inside the file.
                stream.write(replace(exported, fun_name=json.dumps(description)).serialize())
                stream.flush()
            except BaseException:
                path.unlink()
                raise
    except FileExistsError:
        raise DataError(f"{path} already exists, and is never overwritten: name a new file") from None
    except OSError as error:
        raise DataError(f"{path} cannot be written ({error.strerror}): name another file") from error
    return description
