import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbearing as jb
from jaxbearing.transforms.cpu import threads as cores
from jaxbearing.transforms.dispatch import row_wise


@pytest.fixture(scope="module", autouse=True)
def every_job_is_worth_sharing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cores, "THREADS", 3)
        patch.setattr(cores, "SHORTEST_BLOCK", 1e-12)
        yield


@row_wise(lambda length, **_: length, ranks=[0], most_seconds=1e-9)
def raised(x, gains, *, by):
    return x * gains[..., None] + by if gains.ndim else x * gains + by


@given(st.lists(st.integers(0, 14), max_size=2), st.booleans())
def test_blocks_cover_any_batch_once(leading, gain_each):
    rng = np.random.default_rng(0)
    x, gains = (np.float32(rng.integers(99, size=s)) for s in ((*leading, 4), leading if gain_each else ()))
    gains = np.asarray(gains)
    np.testing.assert_array_equal(raised(x, gains, by=2), x * gains[..., None] + 2, strict=True)


@pytest.mark.parametrize(
    "transform",
    [
        partial(jb.ssa, window=8, rank=2),
        partial(jb.cwt, scales=[3]),
        lambda x: jb.envelope_spectrum(x, sample_rate=np.arange(10, 45).reshape(5, 7), band=(1, 4))[1],
    ],
)
def test_a_direct_call_gives_what_a_traced_one_does(transform):
    x = np.random.default_rng(0).normal(size=(5, 7, 64)).astype(np.float32)
    direct = transform(x)
    assert isinstance(direct, jax.Array)
    assert not direct.committed
    for traced in (jax.jit(transform)(x), jax.jit(lambda: transform(x))()):
        np.testing.assert_allclose(direct, traced, atol=1e-5, strict=True)


def test_a_result_stays_on_the_device_that_its_input_was_put_on():
    x = jax.device_put(np.ones((50, 4), np.float32), jax.devices()[-1])
    assert raised(x, np.float32(1), by=0).devices() == x.devices()


@pytest.mark.parametrize(
    ("transform", "shape"),
    [
        (jb.prewhiten, (4096,)),
        (jb.prewhiten, (1, 60_000)),
        (partial(jb.hankelize, window=16), (8, 4096)),
        (jb.diagonal_average, (16, 512)),
    ],
)
def test_refilling_a_numpy_buffer_does_not_change_an_earlier_result(transform, shape):
    """JAX reads an aligned buffer in place, and only once the work that was sent before has finished."""
    samples = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected = np.asarray(transform(samples))
    buffer, busy = cores._aligned(shape, samples.dtype), jax.numpy.ones((700, 700))
    for _ in range(10):
        buffer[...] = samples
        busy @ busy
        result = transform(buffer)
        buffer[...] = 0
        np.testing.assert_array_equal(result, expected)


def test_an_error_stops_the_items_from_being_taken():
    items = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        cores.on_all_cores(lambda item: 1 / (item - 5), items)
    assert next(items) < 20


def test_an_error_in_a_block_reaches_the_caller_and_stops_the_other_threads():
    started = []

    def program(block):
        started.append(block[0, 0])
        return jax.device_put(block + 1 / (int(block[0, 0]) - 5))

    x = np.arange(10_000, dtype=np.float32)[:, None]
    with pytest.raises(ZeroDivisionError):
        cores.by_blocks(lambda _: (program, x[:1]), [x], [], 1)
    assert len(started) < len(x) / 2


def test_calls_from_several_threads_do_not_wait_for_each_other_for_ever():
    script = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, jaxbearing as jb
        x = np.random.default_rng(0).normal(size=(16, 2048)).astype(np.float32)
        call = lambda _: np.asarray(jb.prewhiten(jb.ssa(x, window=32, rank=8))).tobytes()
        assert len(set(ThreadPoolExecutor(8).map(call, range(200)))) == 1
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
