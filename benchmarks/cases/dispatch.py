"""Calls on one window with synchronous dispatch, against the same calls with JAX's default.

JAX reads the setting once, so each side has a process of its own.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import jax
import numpy as np

import jaxbearing as jb
from benchmarks.cases.inference import RATE, loaded_model
from benchmarks.harness import Call, Peer, Workload
from benchmarks.training import Job

CALLS = 200  # in a row, beside which the message to the other process costs nothing


def _transform(name: str, length: int, **options: object) -> Call:
    window = np.random.default_rng(0).standard_normal(length, np.float32)
    return partial(getattr(jb, name), window, **options)


def _prediction(method: jb.Method) -> Call:
    x = np.random.default_rng(0).standard_normal((method.channel_count, 4 * method.window), np.float32)
    channels = {str(index): signal for index, signal in enumerate(x)}
    model = loaded_model(method, Job.of(method, steps=1).network, jb.Recording(channels, RATE))
    window = jb.Recording({name: signal[: method.window] for name, signal in channels.items()}, RATE)
    return lambda: model.predict(window).window_probabilities


TRANSFORMS: dict[str, Callable[[], Call]] = {
    "spectrogram, 1 x 2048": partial(_transform, "spectrogram", 2048, size=128, hop=32),
    "statistics, 1 x 512": partial(_transform, "statistics", 512, sample_rate=RATE),
    "prewhiten, 1 x 2048": partial(_transform, "prewhiten", 2048),
    "cwt, 1 x 512": partial(_transform, "cwt", 512, scales=np.geomspace(2, 128, 64)),
    "ssa, 1 x 2048": partial(_transform, "ssa", 2048, window=32, rank=8),
}
PREDICTIONS: dict[str, Callable[[], Call]] = {
    "MFFD's predict": partial(_prediction, jb.methods.MFFD()),
    "MTSF-FM's predict": partial(_prediction, jb.methods.MTSFFM()),
}


@cache
def _prepared(name: str) -> Call:
    return (TRANSFORMS | PREDICTIONS)[name]()


def _repeat(name: str) -> np.ndarray:
    for _ in range(CALLS):
        result = np.asarray(_prepared(name)())
    return result


def _set_dispatch(is_asynchronous: bool) -> None:
    jax.config.update("jax_cpu_enable_async_dispatch", is_asynchronous)


def workloads(quick: bool) -> Iterator[Workload]:
    if quick or jax.default_backend() != "cpu":
        return
    process = partial(ProcessPoolExecutor, 1, get_context("spawn"), _set_dispatch)
    with process((False,)) as synchronous, process((True,)) as asynchronous:

        def calls_in(pool: ProcessPoolExecutor, name: str) -> Call:
            return lambda: pool.submit(_repeat, name).result()

        for name in TRANSFORMS | PREDICTIONS:
            default = Peer(
                "asynchronous dispatch", partial(calls_in, asynchronous, name), 1, 1e-5, is_rival=False
            )
            yield Workload(name, calls_in(synchronous, name), [default], CALLS)
