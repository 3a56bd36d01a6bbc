"""Data parallelism: every use of `pmap` is here."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbearing import worker
from jaxbearing.errors import require

AXIS = "devices"

Devices = tuple[jax.Device, ...]


def choose_devices(count: int | None) -> Devices:
    """Each process's first `count`. By default every GPU, or one CPU device, which uses every core.

    In a worker, the one device is the worker's own.
    """
    available = jax.local_devices()
    platform = available[0].platform
    if count is None:
        count = 1 if platform == "cpu" else len(available)
    is_valid = isinstance(count, int | np.integer) and 1 <= count <= len(available)
    require(is_valid, "devices", count, f"from 1 to {len(available)} on this machine ({platform})")
    if worker.current.get():
        return (worker.own_device(),)
    return tuple(d for process in range(jax.process_count()) for d in jax.local_devices(process)[:count])


def local(devices: Sequence[jax.Device]) -> list[jax.Device]:
    return [device for device in devices if device.process_index == jax.process_index()]


def share(count: int, index: int, shares: int) -> range:
    """One of `shares` equal runs of `count` items. It is never empty."""
    first = index * count // shares
    return range(first, max((index + 1) * count // shares, first + 1))


def from_each_process(tree: Any) -> list[Any]:
    """Every process's version of some host arrays, whose shapes must agree."""
    if jax.process_count() == 1:
        return [tree]
    tree = jax.tree.map(np.asarray, tree)
    # As bytes, or JAX would round them to 32 bits.
    gathered = multihost_utils.process_allgather(jax.tree.map(lambda x: x.ravel().view(np.uint8), tree))
    return [
        jax.tree.map(lambda x, each, at=at: each[at].view(x.dtype).reshape(x.shape), tree, gathered)
        for at in range(jax.process_count())
    ]


def is_first_process() -> bool:
    """The one that writes."""
    return jax.process_index() == 0


def from_first_process(data: bytes) -> bytes:
    """The first process's bytes, so that the others need not see its disk."""
    if jax.process_count() == 1:
        return data
    size = from_each_process(len(data))[0]
    sent = np.frombuffer(data, np.uint8) if is_first_process() else np.zeros(size, np.uint8)
    return multihost_utils.broadcast_one_to_all(sent).astype(np.uint8).tobytes() if size else b""


def by_device(devices: Sequence[jax.Device]) -> NamedSharding:
    """The placement of an array with one row on each of these devices."""
    return NamedSharding(Mesh(np.array(devices), (AXIS,)), PartitionSpec(AXIS))


def stack(trees: Sequence[Any], devices: Devices) -> Any:
    """Join a tree from each of this process's devices along their first axes, which have length 1.

    Nothing is copied, and the result is placed as `over_devices` wants it.
    """
    sharding = by_device(local(devices))

    def joined(*parts: jax.Array) -> jax.Array:
        return jax.make_array_from_single_device_arrays((len(parts), *parts[0].shape[1:]), sharding, parts)

    return jax.tree.map(joined, *trees)


def is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def replicate(tree: Any, devices: Devices) -> Any:
    """A copy on each of this process's devices, along a new first axis."""
    # NumPy's indexing compiles nothing.
    rows = jax.tree.map(lambda leaf: leaf[None] if is_key(leaf) else np.asarray(leaf)[None], tree)
    return stack([jax.device_put(rows, device, may_alias=False) for device in local(devices)], devices)


@jax.jit
def _squeeze(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], tree)


def first_copy(tree: Any) -> Any:
    return _squeeze(jax.tree.map(lambda leaf: leaf.addressable_data(0), tree))


def over_devices(
    function: Callable, devices: Sequence[jax.Device], options: dict | None = None, *, donate: bool = True
) -> Callable:
    """Map over the first axis of every argument.

    Args:
        options: For the compiler. They apply only within one process.
        donate: Reuse the first argument's memory.
    """
    donated = (0,) if donate else ()
    if not options or jax.process_count() > 1:
        return jax.pmap(function, AXIS, devices=devices, donate_argnums=donated)
    mapped, rows = jax.pmap(function, AXIS, devices=devices), by_device(devices)
    return jax.jit(
        mapped, in_shardings=rows, out_shardings=rows, donate_argnums=donated, compiler_options=options
    )


def connect(devices: Sequence[jax.Device]) -> None:
    """A first exchange waits only briefly for the other processes, so have it before any slow work."""
    if jax.process_count() > 1:
        from_each_process(0)
        zeros = np.zeros(len(local(devices)), np.float32)
        jax.block_until_ready(over_devices(mean_over_devices, devices)(zeros))


def mean_over_devices(tree: Any) -> Any:
    return jax.lax.pmean(tree, AXIS)


def whole_batch(tree: Any) -> Any:
    """Every device's rows of each array."""
    return jax.lax.all_gather(tree, AXIS, tiled=True)


class _DropoutOverDevices(nnx.Dropout):
    def __call__(self, inputs: jax.Array, **options: Any) -> jax.Array:
        """Each device takes its own rows of the mask that one device would draw for the whole batch."""
        whole = jnp.ones((jax.lax.axis_size(AXIS) * len(inputs), *inputs.shape[1:]), inputs.dtype)
        masks = super().__call__(whole, **options).reshape(-1, *inputs.shape)
        return inputs * masks[jax.lax.axis_index(AXIS)]


def synchronised(network: nnx.Module) -> nnx.Module:
    """The network on the same variables, whose BatchNorm and Dropout see all devices' rows as one batch."""

    def replacement(_: tuple, node: Any) -> Any:
        if type(node) is not nnx.Dropout:
            return node
        settings = ("broadcast_dims", "deterministic", "rng_collection")
        dropout = _DropoutOverDevices(node.rate, **{name: getattr(node, name) for name in settings})
        dropout.rngs = nnx.data(node.rngs)
        return dropout

    network = nnx.recursive_map(replacement, network)
    network.set_attributes(nnx.BatchNorm, axis_name=AXIS, raise_if_not_found=False)
    return network
