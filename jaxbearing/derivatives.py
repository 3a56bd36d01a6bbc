"""Derivatives that are written by hand for forward and for reverse mode at once.

`jax.custom_vjp` rules out forward mode, and `jax.custom_jvp` leaves the gradient to JAX's own transposition.
`linear_map` joins the two: inside a `custom_jvp` rule it gives the tangent, and names its own transpose.
It is a primitive, since JAX's `linear_call` has no rule for `vmap`, nor for a second derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def linear_map(apply: Callable, transpose: Callable, saved: Any, tangents: Any, *, like: Any) -> Any:
    """Compute `apply(saved, tangents)`, for which reverse mode takes `transpose(saved, cotangent)`.

    Only the function that is needed gets traced, and either may be differentiated again.

    Args:
        apply: Linear in `tangents`. Neither function may close over a traced value.
        transpose: Gives one array for each array of `tangents`, in their order.
        saved: A tree of arrays.
        tangents: Another.
        like: A tree of arrays with the types of the result.
    """
    arrays, structure = jax.tree.flatten((saved, tangents))
    results, result_structure = jax.tree.flatten(like)
    saved_structure = jax.tree.structure(saved)

    def flat_apply(*arrays: Array) -> list[Array]:
        return jax.tree.leaves(apply(*jax.tree.unflatten(structure, arrays)))

    def flat_transpose(saved: list[Array], cotangents: list[Array]) -> list[Array]:
        trees = jax.tree.unflatten(saved_structure, saved), jax.tree.unflatten(result_structure, cotangents)
        return jax.tree.leaves(transpose(*trees))

    # On a plain mesh, JAX must find any `custom_partitioning` in a program before it lowers the program.
    meshes = [jax.typeof(array).sharding.mesh for array in arrays]
    is_on_plain_mesh = any(mesh.size > 1 and mesh.are_all_axes_auto for mesh in meshes)
    results = _linear.bind(
        *arrays,
        apply=flat_apply,
        transpose=flat_transpose,
        saved=len(jax.tree.leaves(saved)),
        types=tuple(map(jax.typeof, results)),
        contents=jax.make_jaxpr(flat_apply)(*arrays) if is_on_plain_mesh else None,
    )
    return jax.tree.unflatten(result_structure, results)


def lifted(function: Callable, run: Callable, lift: Callable[[Callable], Callable]) -> Callable:
    """Differentiate `run`, which computes `function` in a way of its own, such as in chunks.

    Each derivative is that of `function`, as a new function of arrays, which `lift` makes run in that way.
    Only the arguments are saved for reverse mode, and only those that vary get a derivative.
    """
    differentiable = jax.custom_jvp(lambda *arrays: run(*arrays))

    def rule(arrays: tuple, tangents: tuple) -> tuple:
        varies = [not isinstance(tangent, SymbolicZero) for tangent in jax.tree.leaves(tangents)]
        tangents = jax.tree.map(lambda t: None if isinstance(t, SymbolicZero) else t, tangents)

        def push_forward(arrays: tuple, tangents: tuple) -> Any:
            return jax.jvp(*restricted(function, arrays, varies), jax.tree.leaves(tangents))[1]

        def pull_back(arrays: tuple, cotangent: Any) -> Any:
            of_varying, varying = restricted(function, arrays, varies)
            return jax.vjp(of_varying, *varying)[1](cotangent)

        result = differentiable(*arrays)
        return result, linear_map(lift(push_forward), lift(pull_back), arrays, tangents, like=result)

    differentiable.defjvp(rule, symbolic_zeros=True)
    return differentiable


def restricted(function: Callable, arrays: Sequence, varies: list[bool]) -> tuple[Callable, list[Array]]:
    """The function of only those leaves of its arguments that vary, and those leaves."""
    leaves, structure = jax.tree.flatten(arrays)

    def of_varying(*varying: Array) -> Any:
        new = iter(varying)
        merged = [next(new) if moves else leaf for leaf, moves in zip(leaves, varies, strict=True)]
        return function(*jax.tree.unflatten(structure, merged))

    return of_varying, [leaf for leaf, moves in zip(leaves, varies, strict=True) if moves]


def _evaluate(*arrays: Array, apply: Callable, **_: Any) -> list[Array]:
    return apply(*arrays)


def _differentiate(arrays: Sequence, tangents: Sequence, *, apply: Callable, **_: Any) -> tuple:
    varies = [not isinstance(tangent, ad.Zero) for tangent in tangents]
    nonzero = [tangent for tangent, moves in zip(tangents, varies, strict=True) if moves]
    return jax.jvp(*restricted(apply, arrays, varies), nonzero)


def _transpose(cotangents: Sequence, *arrays: Any, transpose: Callable, saved: int, **_: Any) -> list:
    found = transpose(arrays[:saved], [ad.instantiate_zeros(cotangent) for cotangent in cotangents])
    pairs = zip(arrays, [None] * saved + found, strict=True)
    return [cotangent if ad.is_undefined_primal(array) else None for array, cotangent in pairs]


def _vectorise(
    arrays: Sequence,
    axes: Sequence,
    *,
    apply: Callable,
    transpose: Callable,
    saved: int,
    types: tuple,
    **others: Any,
) -> tuple:
    axes = tuple(axes)

    def transpose_each(constants: Sequence, cotangents: list[Array]) -> list[Array]:
        each = jax.vmap(transpose, (axes[:saved], 0))(tuple(constants), cotangents)
        pairs = zip(each, axes[saved:], strict=True)
        return [found.sum(axis=0) if axis is None else jnp.moveaxis(found, 0, axis) for found, axis in pairs]

    zeros = jax.vmap(lambda *_: [ad.zeros_like_aval(kind) for kind in types], axes)
    wider = tuple(jax.make_jaxpr(zeros)(*arrays).out_avals)
    results = _linear.bind(
        *arrays, apply=jax.vmap(apply, axes), transpose=transpose_each, saved=saved, types=wider, **others
    )
    return results, [0] * len(results)


_linear = Primitive("linear_map")
_linear.multiple_results = True
_linear.def_impl(_evaluate)
_linear.def_abstract_eval(lambda *_, types, **__: types)
mlir.register_lowering(_linear, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_linear] = _differentiate
ad.primitive_transposes[_linear] = _transpose
batching.primitive_batchers[_linear] = _vectorise
