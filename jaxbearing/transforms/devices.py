"""Keep signals that are split over several devices split, with no traffic between the devices.

Left to itself, XLA gathers all the signals onto every device for an FFT, and for a loop over chunks.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

import jax
from jax.experimental.custom_partitioning import ArrayMapping, SdyShardingRule, custom_partitioning
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec


def on_each_device(function: Callable, arrays: tuple, batch_axes: int) -> Any:
    """Apply `function` to each device's own part of the first `batch_axes` axes of the arrays.

    The results must start with the same axes. This has no rule for `grad` or `vmap`: the caller gives them.
    """
    mesh = _mesh(arrays)
    arrays, split = split_alike(arrays, batch_axes), _batch_split(arrays, batch_axes)
    if names := set(jax.tree.leaves(tuple(split))):  # Only explicit axes show in an array's type.
        return jax.shard_map(
            function, mesh=mesh, in_specs=split, out_specs=split, axis_names=names, check_vma=False
        )(*arrays)
    if mesh.size > 1 and mesh.are_all_axes_auto and batch_axes and jax.tree.leaves(arrays)[0].size != 0:
        return _as_the_compiler_splits(function, arrays, batch_axes)
    return function(*arrays)


def split_alike(arrays: tuple, batch_axes: int) -> tuple:
    """On a mesh with explicit axes, split all the arrays' batch axes alike, and none of their other axes."""
    mesh = _mesh(arrays)
    if not mesh.explicit_axes:
        return arrays
    return jax.reshard(arrays, NamedSharding(mesh, _batch_split(arrays, batch_axes)))


def _mesh(arrays: tuple) -> AbstractMesh:
    """The arrays' mesh, which is empty if they are on one device."""
    meshes = (jax.typeof(array).sharding.mesh for array in jax.tree.leaves(arrays))
    return max(meshes, key=lambda mesh: mesh.size)


def _batch_split(arrays: tuple, batch_axes: int) -> PartitionSpec:
    """That of the array with the most split batch axes."""
    splits = (tuple(jax.typeof(array).sharding.spec)[:batch_axes] for array in jax.tree.leaves(arrays))
    return PartitionSpec(*min(splits, key=lambda split: split.count(None)))


def _as_the_compiler_splits(function: Callable, arrays: tuple, batch_axes: int) -> Any:
    """On a plain `Mesh`, only the compiler knows how an array is split, so it calls back to tell."""
    leaves, structure = jax.tree.flatten(arrays)
    function = jax.jit(function)  # traced once, and with its constants inside
    shapes, result_structure = jax.tree.flatten(jax.eval_shape(function, *arrays))

    def flat(*leaves: Any) -> tuple:
        return tuple(jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves))))

    def partition(mesh: Any, operands: tuple, results: tuple) -> tuple:
        split = NamedSharding(mesh, PartitionSpec(*tuple(operands[0].sharding.spec)[:batch_axes]))
        return mesh, flat, (split,) * len(results), (split,) * len(operands)

    # The rule names every axis, as for einsum. The batch axes share their names, and no other axis is split.
    batch = tuple(f"batch{axis}" for axis in range(batch_axes))
    unique = (f"whole{number}" for number in count())
    others = [[next(unique) for _ in array.shape[batch_axes:]] for array in (*leaves, *shapes)]
    axes = tuple(ArrayMapping(*batch, *names) for names in others)
    whole = tuple(name for names in others for name in names)
    rule = SdyShardingRule(axes[: len(leaves)], axes[len(leaves) :], need_replication_factors=whole)
    partitioned = custom_partitioning(flat)
    partitioned.def_partition(partition, sharding_rule=rule)
    return jax.tree.unflatten(result_structure, partitioned(*leaves))
