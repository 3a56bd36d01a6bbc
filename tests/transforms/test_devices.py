"""Signals that are split over devices stay split, whatever the kind of mesh and however they are called."""

import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxbearing as jb
from jaxbearing import backend
from tests.transforms import with_an_axis

TRANSFORMS = with_an_axis.TRANSFORMS | {"contrast_stretch": jb.contrast_stretch}
X = np.random.default_rng(0).normal(size=(4, 2, 32)).astype(np.float32)


@pytest.fixture(params=[AxisType.Auto, AxisType.Explicit], ids=["plain", "explicit"])
def mesh(request):
    if jax.device_count() < 2:
        pytest.skip("needs two devices")
    return Mesh(np.array(jax.devices()[:2]), ("d",), axis_types=(request.param,))


def with_gradient(transform):
    def both(x):
        result, pull_back = jax.vjp(transform, x)
        return result, pull_back(jnp.conj(result))[0] + x  # The sum gives a gradient of zero a place too.

    return both


def assert_split(arrays, sharding):
    for array in jax.tree.leaves(arrays):
        assert array.sharding.is_equivalent_to(sharding, array.ndim)


def compiled_without_collectives(function, x):
    compiled = jax.jit(function).lower(x).compile()
    assert not re.findall(r" (all-\w+|collective-\w+|reduce-scatter)[\w-]*\(", compiled.as_text())
    return compiled


@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_transform_and_its_gradient_stay_split_under_jit_and_vmap(mesh, name):
    rows = NamedSharding(mesh, P("d"))
    function = with_gradient(jax.vmap(TRANSFORMS[name]))
    # These are the forms that several devices really run, and they are quicker to compile.
    with backend.forms("accelerator"):
        x = jax.device_put(X, rows)
        if mesh.explicit_axes:  # The types tell, which spares compiling.
            assert [result.sharding.spec[0] for result in jax.eval_shape(function, x)] == ["d", "d"]
        else:
            shardings = compiled_without_collectives(function, x).output_shardings
            assert [sharding.spec[0] for sharding in shardings] == ["d", "d"]


@pytest.mark.parametrize("split", [P("d"), P(None, "d"), P()], ids=str)
def test_any_batch_axis_may_be_split_or_none_and_the_numbers_stay_the_same(mesh, split):
    function, sharding = with_gradient(TRANSFORMS["envelope_spectrum"]), NamedSharding(mesh, split)
    x = jax.device_put(X, sharding)
    found = compiled_without_collectives(function, x)(x)
    assert_split(found, sharding)
    chex.assert_trees_all_close(found, jax.jit(function)(X), atol=1e-5)


def test_a_tangent_alone_stays_split(mesh):
    def tangent(x):
        return jax.jvp(TRANSFORMS["stft"], (x,), (x,))[1]

    rows = NamedSharding(mesh, P("d"))
    x = jax.device_put(X, rows)
    found = compiled_without_collectives(tangent, x)(x)
    assert_split(found, rows)
    np.testing.assert_allclose(found, TRANSFORMS["stft"](X), atol=1e-5)  # The transform is linear.


def test_learned_arguments_leave_the_signals_split_and_get_the_gradient_of_all_of_them(mesh):
    def gradients(x, scales):
        return jax.grad(lambda *both: jb.scalogram(*both, width=2).sum(), (0, 1))(x, scales)

    run, rows = jax.jit(gradients, compiler_options=backend.RUNS_ONCE), NamedSharding(mesh, P("d"))
    with backend.forms("accelerator"):
        expected = run(X, np.float32([2, 5]))
        with jax.set_mesh(mesh):
            found = run(jax.device_put(X, rows), np.float32([2, 5]))
    assert_split(found[0], rows)
    chex.assert_trees_all_close(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["ssa", "spectrogram"])
def test_a_direct_call_in_several_chunks_stays_split(mesh, name, monkeypatch):
    monkeypatch.setattr(backend, "CPU_CHUNK_BYTES", 2**10)
    x, rows = np.resize(X, (14, 33)), NamedSharding(mesh, P("d"))
    found = TRANSFORMS[name](jax.device_put(x, rows))
    assert_split(found, rows)
    np.testing.assert_allclose(found, TRANSFORMS[name](x), atol=1e-5)


def test_a_split_time_axis_is_gathered(mesh):
    found = jb.prewhiten(jax.device_put(X, NamedSharding(mesh, P(None, None, "d"))))
    np.testing.assert_allclose(found, jb.prewhiten(X), atol=1e-5)
