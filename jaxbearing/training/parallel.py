"""Data parallelism: every use of `pmap` is here."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbearing.errors import ArgumentError

AXIS = "devices"


def choose_devices(count: int | None) -> tuple[jax.Device, ...]:
    """The first `count` devices. By default every GPU, or one CPU device, which already uses every core."""
    available = jax.local_devices()
    platform = available[0].platform
    if count is None:
        count = 1 if platform == "cpu" else len(available)
    if not 1 <= count <= len(available):
        raise ArgumentError(
            f"devices must be from 1 to {len(available)} on this machine ({platform}), got {count}"
        )
    return tuple(available[:count])


def replicate(tree: Any, devices: Sequence[jax.Device]) -> Any:
    """A copy on each device, along a new first axis, placed as `over_devices` wants it."""
    sharding = NamedSharding(Mesh(np.array(devices), (AXIS,)), PartitionSpec(AXIS))

    def copies(leaf: Any) -> jax.Array:
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        row = leaf[None] if is_key else np.asarray(leaf)[None]  # NumPy's indexing compiles nothing
        rows = [jax.device_put(row, device, may_alias=False) for device in devices]
        return jax.make_array_from_single_device_arrays((len(devices), *leaf.shape), sharding, rows)

    return jax.tree.map(copies, tree)


@jax.jit
def _squeeze(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], tree)


def first_copy(tree: Any) -> Any:
    return _squeeze(jax.tree.map(lambda leaf: leaf.addressable_data(0), tree))


def over_devices(function: Callable, devices: Sequence[jax.Device]) -> Callable:
    """Map over the first axis of every argument. The first argument's memory is reused."""
    return jax.pmap(function, AXIS, devices=devices, donate_argnums=0)


def mean_over_devices(tree: Any) -> Any:
    return jax.lax.pmean(tree, AXIS)


def synchronise_batch_norm(network: nnx.Module) -> None:
    network.set_attributes(nnx.BatchNorm, axis_name=AXIS, raise_if_not_found=False)
