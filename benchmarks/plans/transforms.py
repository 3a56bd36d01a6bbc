"""Every public transform and its derivatives, at usual sizes and at awkward ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import jaxbearing as jb
from benchmarks.cases._wavelets import paul
from benchmarks.plans.case import EVERY_TARGET, Budget, Case, Target
from jaxbearing import backend

LAUNCHES = 60
GRADIENT_FACTOR = 3

FLOAT32 = Budget(LAUNCHES, float64_share=0)
SSA = Budget(LAUNCHES)
LANCZOS = Budget(None, host_waits=None)  # It iterates until it has converged.
SMALL_MEMORY = 2**27
# Each card and each count once, which halves the time. It is for gradients and for the awkward sizes.
TWO_TARGETS = (("H100", 1), ("RTX 4090", 2))
ONE_TARGET = (("H100", 2),)

SCALES = np.geomspace(2, 128, 64)
WIDE_SCALES = np.geomspace(0.5, 5000, 200)

Mode = Literal["value", "gradient", "forward mode"]


def cases() -> Iterator[Case]:
    yield from _usual()
    yield from _learned_and_other_wavelets()
    yield from _awkward()


def _usual() -> Iterator[Case]:
    batch, every_mode = (4096, 2048), partial(_both, forward_targets=ONE_TARGET)
    yield from every_mode("ssa", batch, SSA, window=32, rank=8)
    yield from _both("ssa", batch, SSA, window=128, rank=8)
    yield from every_mode("ssa", batch, SSA, window=32, rank="auto")
    yield from _both("ssa", (10_000, 2048), SSA, window=512, rank=8)
    yield from every_mode("ssa_components", batch, SSA, window=32, groups=[[0, 1], [2, 3], 4])
    yield from every_mode("ssa_spectrum", batch, SSA, window=128)
    yield from every_mode("w_correlation", batch, SSA, window=32, groups=range(8))
    yield from every_mode("hankelize", batch, window=32)
    yield from every_mode("diagonal_average", (4096, 32, 2017))
    yield from every_mode("stft", batch, size=128, hop=32)
    yield from every_mode("istft", (4096, 65, 61), size=128, hop=32)
    yield from every_mode("spectrogram", batch, size=128, hop=32)
    yield from _both("spectrogram", (20_480, 2048), size=128, hop=32)
    yield from _both("spectrogram", (1024, 2048, 4), targets=TWO_TARGETS, size=128, hop=32, axis=1)
    yield from every_mode("cwt", (1024, 512), scales=SCALES)
    yield from every_mode("cwt", (1, 10**6), scales=SCALES)
    yield from every_mode("scalogram", (4096, 512), scales=SCALES, width=32)
    yield from every_mode("scalogram", (1, 10**6), scales=SCALES, width=1000)
    yield from every_mode("contrast_stretch", (4096, 64, 32))
    yield from every_mode("statistics", (4096, 512), sample_rate=12_000)
    yield from every_mode("envelope_spectrum", batch, sample_rate=12_000)
    yield from every_mode("prewhiten", batch)
    yield from every_mode("kurtosis_band", batch, sample_rate=12_000)
    yield from every_mode("order_track", batch, inputs=2, per_turn=64, length=320)


def _learned_and_other_wavelets() -> Iterator[Case]:
    both = partial(_both, targets=TWO_TARGETS)
    taper, morlet = {"taper": np.hanning(128)}, {"scales": SCALES, "omega0": np.array(6.0)}
    yield from both("spectrogram", (4096, 2048), learned=taper, size=128, hop=32)
    yield from both("istft", (4096, 65, 61), learned=taper, size=128, hop=32)
    yield from both("cwt", (1024, 512), learned=morlet)
    yield from both("scalogram", (4096, 512), learned=morlet, forward_targets=ONE_TARGET, width=32)
    both = partial(_both, targets=ONE_TARGET, gradient_targets=ONE_TARGET)
    yield from both("cwt", (1, 10**6), learned=morlet)
    yield from both("scalogram", (3, 2_000_003), learned={"scales": WIDE_SCALES}, width=997)
    yield from both("cwt", (1024, 512), scales=SCALES, wavelet="ricker")
    yield from both("cwt", (1, 10**6), scales=SCALES, wavelet="ricker")
    yield from both("scalogram", (4096, 512), learned=morlet, width=32, wavelet="morse")
    yield from both("cwt", (500, 2039), scales=WIDE_SCALES, wavelet=paul)


def _awkward() -> Iterator[Case]:
    """Prime lengths, extreme settings, batches beyond the memory budget, and a budget that the user sets."""
    both = partial(_both, targets=TWO_TARGETS, gradient_targets=ONE_TARGET)
    yield from both("ssa", (1, 1_000_003), SSA, window=1499, rank=7)
    yield from both("ssa", (1000, 20_011), LANCZOS, window=4001, rank=8)
    yield from both("ssa", (1000, 1021), SSA, window=61, rank=5, solver="svd")
    yield from both("ssa", (4096, 2048), replace(SSA, temporary_bytes=SMALL_MEMORY), window=32, rank=28)
    yield from both("ssa_components", (5000, 479), SSA, window=168, groups=range(168))
    yield from both("stft", (100_003, 1531), size=161, hop=31)
    yield from both("istft", (100_003, 81, 45), size=161, hop=31)
    yield from both("spectrogram", (3, 30_000_001), size=1021, hop=97)
    yield from both("cwt", (500, 2039), scales=WIDE_SCALES)
    yield from both("scalogram", (5000, 2039), scales=WIDE_SCALES, width=37)
    yield from both("scalogram", (3, 2_000_003), scales=WIDE_SCALES, width=997)
    yield from both("statistics", (500, 1_000_003), sample_rate=12_000)
    yield from both("envelope_spectrum", (5000, 65_537), sample_rate=12_000, band=(1000, 4000))
    yield from both("kurtosis_band", (5000, 65_537), sample_rate=12_000, levels=8)
    yield from both("order_track", (500, 1_000_003), inputs=2, per_turn=61, length=150_001)


def _both(
    name: str,
    shape: tuple[int, ...],
    budget: Budget = FLOAT32,
    *,
    targets: tuple[Target, ...] = EVERY_TARGET,
    gradient_targets: tuple[Target, ...] = TWO_TARGETS,
    forward_targets: tuple[Target, ...] = (),
    learned: dict[str, np.ndarray] | None = None,
    inputs: int = 1,
    **settings: Any,
) -> Iterator[Case]:
    """The cases of `jb.<name>` and of its derivatives, with `inputs` arrays of `shape` on each card.

    The `learned` arguments are traced, and are differentiated along with the input.
    """
    learned = learned or {}

    def transform(x: list[jax.Array], traced: dict[str, jax.Array]) -> jax.Array:
        result = getattr(jb, name)(*x, **traced, **settings)
        return result[1] if name == "envelope_spectrum" else result

    words = [name, " x ".join(map(str, shape)), *(_described(*setting) for setting in settings.items())]
    if learned:
        words.append("learned " + " and ".join(_described(*item) for item in learned.items()))
    if budget.temporary_bytes != backend.MEMORY_BUDGET:
        words.append(f"within {budget.temporary_bytes // 2**20} MiB")
    title = ", ".join(filter(None, words))
    signals = jax.ShapeDtypeStruct(shape, np.complex64 if name == "istft" else np.float32)
    lower = partial(_lower, transform, signals, inputs, learned, budget.temporary_bytes)
    yield Case(title, partial(lower, "value"), budget, targets)

    launches = budget.launches and GRADIENT_FACTOR * budget.launches
    # The derivative of `kurtosis_band` is a constant zero, which JAX leaves unsplit.
    budget = replace(budget, launches=launches, stays_split=name != "kurtosis_band")
    if forward_targets:
        yield Case(f"{title}, forward mode", partial(lower, "forward mode"), budget, forward_targets)
    if learned:  # Their gradient is a sum over all the cards' signals, which every card then holds.
        budget = replace(budget, collectives=1, stays_split=False)
    yield Case(f"{title}, gradient", partial(lower, "gradient"), budget, gradient_targets)


def _described(name: str, value: Any) -> str:
    if name in ("scales", "groups"):
        return f"{len(value)} {name}"
    if isinstance(value, np.ndarray):
        return name
    return "" if name in ("sample_rate", "band") else f"{name} {'function' if callable(value) else value}"


def _lower(
    transform: Callable,
    signals: jax.ShapeDtypeStruct,
    inputs: int,
    learned: dict[str, np.ndarray],
    memory: int,
    mode: Mode,
    devices: Sequence[jax.Device],
) -> jax.stages.Lowered:
    """Pairs of H100s get a plain mesh, and other pairs one with explicit axes, so that both are planned."""
    is_explicit = len(devices) > 1 and "H100" not in devices[0].device_kind
    mesh = Mesh(
        np.array(devices), ("rows",), axis_types=(AxisType.Explicit if is_explicit else AxisType.Auto,)
    )
    by_rows, whole = NamedSharding(mesh, PartitionSpec("rows")), NamedSharding(mesh, PartitionSpec())
    rows, *others = signals.shape
    x = inputs * [jax.ShapeDtypeStruct((len(devices) * rows, *others), signals.dtype, sharding=by_rows)]
    arguments = x, jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, np.float32, sharding=whole), learned)
    with backend.memory_budget(memory):
        if mode == "forward mode":
            return jax.jit(partial(jax.jvp, transform), keep_unused=True).lower(arguments, arguments)
        traced = jax.jit(transform).trace(*arguments)
        if mode == "value":
            return traced.lower()
        cotangent = jax.ShapeDtypeStruct(traced.out_info.shape, traced.out_info.dtype, sharding=by_rows)
        pull_back = jax.jit(lambda both, cotangent: jax.vjp(transform, *both)[1](cotangent), keep_unused=True)
        return pull_back.lower(arguments, cotangent)
