from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from jax.sharding import PartitionSpec

from jaxbearing import backend
from jaxbearing.backend import CPU_CHUNK_BYTES, MEMORY_BUDGET
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.chunking import RowBytes, for_each_signal, map_chunks

TIME = 64


def kernel(rows):
    """Needs TIME times the memory of its input."""
    outer = jnp.sin(rows[:, :, None] * rows[:, None, :])
    return jnp.einsum("rij,rjk->ri", outer, outer)


def at_a_time(rows):
    return RowBytes(CPU_CHUNK_BYTES // rows, MEMORY_BUDGET // rows, 2 * MEMORY_BUDGET // rows)


@jax.jit
def chunked(x):
    return map_chunks(kernel, x, row_bytes=at_a_time(4))


def signals(*leading):
    return np.random.default_rng(0).normal(size=(*leading, TIME)).astype(np.float32)


def whole(x):
    return jax.jit(kernel)(x.reshape(-1, TIME)).reshape(x.shape)


def gradient(function):
    return jax.jit(jax.grad(lambda x: function(x).sum()))


@pytest.mark.parametrize("leading", [(), (11,), (2, 5), (0,), (3, 0)])
def test_any_leading_axes_give_the_whole_batch_result(leading):
    x = signals(*leading)
    np.testing.assert_allclose(chunked(x), whole(x), atol=1e-3, strict=True)


@pytest.mark.usefixtures("each_platform_s_forms")
def test_vmap_pmap_shard_map_and_gradients_agree():
    x = signals(2, 5)
    mesh = jax.sharding.Mesh(jax.devices()[:2], "d")
    sharded = jax.shard_map(chunked, mesh=mesh, in_specs=PartitionSpec("d"), out_specs=PartitionSpec("d"))
    for mapped in (jax.vmap(chunked, 1, 1), jax.pmap(chunked), sharded):
        np.testing.assert_allclose(mapped(x), whole(x), atol=1e-3)
    for derived in (gradient(jax.vmap(chunked)), jax.vmap(gradient(chunked))):
        np.testing.assert_allclose(derived(x), gradient(whole)(x), atol=1e-2)
    np.testing.assert_allclose(gradient(gradient(chunked))(x), gradient(gradient(whole))(x), atol=0.1)


def test_forward_mode_agrees_alone_and_over_or_under_reverse_mode():
    x, direction = signals(2, 5)[..., :4], signals(5, 2).reshape(2, 5, TIME)[..., :4]

    def derivatives(function):
        def slope(x):
            return jax.jvp(function, (x,), (direction,))[1]

        return slope(x), jax.jacfwd(slope)(x), gradient(slope)(x), jax.hessian(lambda x: function(x).sum())(x)

    found, expected = (jax.jit(partial(derivatives, f))() for f in (chunked, jax.vmap(kernel)))
    chex.assert_trees_all_close(found, expected, atol=1e-4, rtol=1e-4)


def test_shared_arrays_may_be_differentiated_mapped_and_used_under_shard_map():
    def plain(rows, gains):
        return jnp.sin(rows * jnp.cumsum(gains)[None])

    def in_threes(x, gains):
        return map_chunks(plain, x, shared=(for_each_signal(gains, x),), row_bytes=at_a_time(3))

    def derivatives(function, x, gains):
        def loss(x, gains):
            return function(x, gains).sum()

        mesh, rows = jax.sharding.Mesh(jax.devices()[:2], "d"), PartitionSpec("d")
        split = jax.shard_map(
            jax.grad(loss, 1), mesh=mesh, in_specs=(rows, PartitionSpec()), out_specs=PartitionSpec()
        )
        each = jax.vmap(jax.grad(loss, (0, 1)), (None, 0))(x, jnp.stack([gains, 2 * gains]))
        return each, jax.hessian(loss, 1)(x, gains), split(x, gains)

    arrays = signals(10)[:, :4], signals()[:4]
    found, expected = (jax.jit(partial(derivatives, f))(*arrays) for f in (in_threes, plain))
    chex.assert_trees_all_close(found, expected, atol=1e-4)


def test_per_row_arrays_and_tree_results():
    def scale(x, gain):
        return map_chunks(lambda r, g: (r * g[:, None], g), x, gain, row_bytes=at_a_time(2))

    x, gains = signals(5), np.arange(15, dtype=np.float32).reshape(3, 5)
    scaled, same = jax.jit(jax.vmap(scale, (None, 0)))(x, gains)
    np.testing.assert_array_equal(scaled, x * gains[..., None])
    np.testing.assert_array_equal(same, gains)


@pytest.mark.parametrize(
    "function",
    [chunked, jax.vmap(chunked), gradient(jax.vmap(chunked)), lambda x: jax.jvp(chunked, (x,), (x,))],
)
def test_working_memory_is_far_below_the_whole_batch(function):
    batch = jax.ShapeDtypeStruct((10_000, TIME), np.float32)
    memory = jax.jit(function).lower(batch).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 2 * memory.argument_size_in_bytes


@pytest.mark.usefixtures("each_platform_s_forms")
def test_exports_with_a_symbolic_batch():
    batch = jax.ShapeDtypeStruct(export.symbolic_shape(f"b, {TIME}"), np.float32)
    exported = export.export(chunked, platforms=["cpu", "cuda"])(batch)
    for x in (signals(1), signals(11)):
        np.testing.assert_allclose(exported.call(x), whole(x), atol=1e-3)


@pytest.mark.usefixtures("accelerator_forms")
def test_the_memory_budget_sets_an_accelerator_s_chunk_and_each_budget_is_traced_once(monkeypatch):
    chunks = []

    def noting(rows):
        chunks.append(len(rows))
        return rows

    @jax.jit
    @chex.assert_max_traces(2)
    def run(x):
        return map_chunks(noting, x, row_bytes=RowBytes(1, 1024, 2048))

    monkeypatch.setenv(backend.MEMORY_BUDGET_VARIABLE, "6144")
    for _ in range(2):
        chex.assert_shape(run(signals(12)), (12, TIME))
        with backend.memory_budget(4096):
            chex.assert_shape(run(signals(12)), (12, TIME))
    assert chunks == [6, 4]


@pytest.mark.usefixtures("accelerator_forms")
def test_a_memory_budget_that_is_no_number_of_bytes_is_refused(monkeypatch):
    with pytest.raises(ArgumentError, match=r"number of bytes .* got 2$"):
        backend.memory_budget(2)
    monkeypatch.setenv(backend.MEMORY_BUDGET_VARIABLE, "2 GB")
    with pytest.raises(ArgumentError, match=r"JAXBEARING_MEMORY_BUDGET .* got '2 GB'"):
        backend.chunk_bytes()
