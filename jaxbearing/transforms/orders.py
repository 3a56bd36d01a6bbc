"""Computed order tracking: resample signals evenly in shaft angle."""

import math
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, vmap
from jax.typing import ArrayLike

from jaxbearing import backend
from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.arguments import as_array, as_integer, as_signal, is_traced
from jaxbearing.transforms.axes import in_place_of_time, time_last
from jaxbearing.transforms.chunking import RowBytes, map_chunks
from jaxbearing.transforms.dispatch import row_wise

NODES = 6  # samples that the interpolating polynomial passes through
OVERSAMPLING = 1.5  # points of the fine grid for each input sample, at the mean speed
REACH, KAISER_BETA = (
    10,
    6.2,
)  # Ten output samples to each side: flat to 0.4 per_turn, and 60 dB down from 0.6.
FILTER_ONSET = 0.2  # The filter acts in full from 1.2 input samples for each output sample.
MOST_OUTPUTS = 2**24  # Float32 counts exactly up to here.
ROUNDING = 1e-3  # of an output sample, by which the last one may lie beyond the signal's end


def order_track(
    x: ArrayLike, turns: ArrayLike, per_turn: int = 64, length: int | None = None, *, axis: int = -1
) -> Array:
    """Resample signals evenly in shaft angle, from `[..., time]` to `[..., length]`.

    Output sample m is the signal at the angle `turns[..., 0] + m / per_turn`, so whatever follows the shaft
    has a steady frequency, in orders, however the speed varies (Fyfe and Munck 1997, Mech. Syst. Signal
    Process. 11:187). The signal is interpolated by polynomials of degree 5. Orders above `per_turn / 2` are
    filtered out, wherever the shaft turns at a third of its mean speed or more. The result is differentiable
    in `x` and in `turns`.

    Args:
        x: Real signals of at least six samples.
        turns: The shaft's angle at each sample, in turns. It must never fall. Its shape is that of `x`, or
            broadcasts to it. A NumPy array of float64 keeps its precision, which long signals need.
        per_turn: How many output samples make one turn.
        length: How many output samples to give. By default all that every signal covers; under `jit`, where
            `turns` is traced, it must be given.
        axis: The time axis of `x`, and of `turns` unless that has only one axis.

    Returns:
        The resampled signals. A `turns` that is traced, or lies on an accelerator, is not read by the host:
        a signal whose angle falls gives NaN in place of an error, and so do samples beyond its last angle.

    >>> turns = 10 * np.linspace(1, 2, 8000) ** 2  # a run-up
    >>> even = order_track(np.sin(2 * np.pi * 3 * turns), turns, per_turn=32, length=640)
    >>> float(np.fft.rfftfreq(640, 1 / 32)[np.abs(np.fft.rfft(even)).argmax()])
    3.0
    """
    x = as_signal(time_last(x, axis), min_samples=NODES)
    per_turn = as_integer("per_turn", per_turn, 1, MOST_OUTPUTS)
    angles = _as_angles(turns, x.shape, axis)
    is_readable = not isinstance(angles, Array) or backend.runs_on_cpu_now()
    if length is not None:
        length = as_integer("length", length, 2, MOST_OUTPUTS)
    if (is_readable or length is None) and not is_traced(angles):
        length = _covered_length(np.asarray(angles), per_turn, length)
    if length is None:
        raise ArgumentError("length must be given where turns is traced, since it decides the result's shape")
    if isinstance(angles, np.ndarray) and angles.dtype != x.dtype:
        steps = (angles.astype(np.float64) - angles[..., :1]) * per_turn
        rounded = steps.astype(x.dtype)
        result = _from_two_parts(x, rounded, (steps - rounded).astype(x.dtype), length=length)
    else:
        own = angles if isinstance(angles, Array) else angles.copy()  # The caller may refill it at once.
        result = _order_track(x, own, per_turn=per_turn, length=length)
    return in_place_of_time(result, axis)


def _as_angles(turns: Any, shape: tuple[int, ...], axis: int) -> Any:
    """One row of angles for all signals, or one for each."""
    angles = as_array(turns, "turns")
    if angles.dtype.kind not in "iuf":
        raise ArgumentError(f"turns must hold real numbers, got dtype {angles.dtype}")
    if angles.ndim == len(shape):
        angles = time_last(angles, axis, "turns")
    if angles.shape in (shape, shape[-1:]):
        return angles
    fits = 1 < angles.ndim <= len(shape) and angles.shape[-1] == shape[-1]
    if not (
        fits and all(own in (1, size) for own, size in zip(angles.shape[::-1], shape[::-1], strict=False))
    ):
        raise ArgumentError(
            f"turns must have an angle for each sample of x {shape}, got shape {angles.shape}"
        )
    return (jnp if isinstance(angles, Array) else np).broadcast_to(angles, shape)


def _covered_length(angles: np.ndarray, per_turn: int, length: int | None) -> int:
    """Check the angles, and that they reach as far as `length`, which by default is as far as they reach."""
    if not angles.size:
        return length or 2
    span = angles[..., -1].astype(np.float64) - angles[..., 0]
    if not ((angles[..., 1:] >= angles[..., :-1]).all() and np.isfinite(span).all()):
        raise ArgumentError("turns must be finite and never fall; unwrap an angle that restarts at each turn")
    covered = math.floor(span.min() * per_turn + ROUNDING) + 1
    if covered < (length or 2):
        raise ArgumentError(
            f"turns covers {span.min():.6g} turns, which give a length of {covered} at {per_turn} per turn, "
            f"not {length or '2 or more'}"
        )
    return length or as_integer("the length", covered, 2, MOST_OUTPUTS, "track the signal in parts")


def _nanoseconds(samples: int, length: int, **_: int) -> float:
    return 5 * samples + 20 * length


@row_wise(_nanoseconds, ranks=[1])
def _order_track(x: Array, turns: Array, *, per_turn: int, length: int) -> Array:
    def kernel(rows: Array, angles: Array) -> Array:
        return _resample(rows, (angles - angles[:, :1]) * per_turn, length=length)

    return map_chunks(
        kernel, x, jnp.broadcast_to(turns.astype(x.dtype), x.shape), row_bytes=_bytes(x, length)
    )


@row_wise(_nanoseconds, ranks=[1, 1])
def _from_two_parts(x: Array, steps: Array, remainder: Array, *, length: int) -> Array:
    parts = (jnp.broadcast_to(part, x.shape) for part in (steps, remainder))
    return map_chunks(partial(_resample, length=length), x, *parts, row_bytes=_bytes(x, length))


def fine_factor(samples: int, length: int) -> int:
    """How many points of the fine grid, which is filtered, there are for each output sample."""
    return max(2, math.ceil(OVERSAMPLING * samples / length))


def low_pass(factor: int) -> np.ndarray:
    """The taps that keep the lowest `1 / factor` of the fine grid's band."""
    taps = np.sinc(np.arange(-REACH * factor, REACH * factor + 1) / factor)
    taps *= np.kaiser(len(taps), KAISER_BETA)
    return taps / taps.sum()


def _bytes(x: Array, length: int) -> RowBytes:
    samples = x.shape[-1]
    fine, filtered = fine_factor(samples, length) * (length + 2 * REACH), (2 * REACH + 1) * length
    held = 4 * (samples + 2 * fine + filtered)
    return RowBytes(held, held, 6 * held)


def _resample(x: Array, steps: Array, remainder: Array | None = None, *, length: int) -> Array:
    """`steps` is the angle in output samples, from 0. `remainder` is what rounding it has lost."""
    factor, last = fine_factor(x.shape[1], length), length - 1
    # The filter reaches beyond both ends, where the signal continues as its odd reflection.
    outputs = jnp.arange(-REACH, length + REACH + 1)
    mirrored = jnp.maximum(last - jnp.abs(last - jnp.abs(outputs)), 0)
    whole, part = _positions(steps, remainder, mirrored, length)
    strides = jnp.diff(whole) + jnp.diff(part)

    def at_share(share: Array) -> Array:
        return _interpolate(x, whole[:, :-1], part[:, :-1] + strides * share)

    shares = jnp.arange(factor, dtype=x.dtype) / factor
    # Given all shares at once, a CPU would work each position out again for each node, six times slower.
    fine = lax.map(at_share, shares) if backend.on_cpu() else vmap(at_share)(shares)
    plain, columns = fine[0, :, REACH:-REACH], outputs[None, None, :-1]
    fine = jnp.where(columns < 0, 2 * plain[None, :, :1] - fine, fine)
    fine = jnp.where(columns >= last, 2 * plain[None, :, -1:] - fine, fine)
    # Where the output is as dense as the input, nothing can alias, and the filter would only blur.
    filtered_share = jnp.clip((jnp.abs(strides[:, REACH:-REACH]) - 1) / FILTER_ONSET, 0, 1)
    result = plain + filtered_share * (_decimate(fine) - plain)
    slack = ROUNDING + 2 * jnp.finfo(x.dtype).eps * length
    is_covered = jnp.arange(length, dtype=x.dtype)[None] <= steps[:, -1:] + slack
    rises = (steps[:, 1:] >= steps[:, :-1]).all(axis=1, keepdims=True)
    return jnp.where(is_covered & rises, result, jnp.nan)


def _positions(steps: Array, remainder: Array | None, wanted: Array, length: int) -> tuple[Array, Array]:
    """When the shaft reaches each wanted step, as a sample's index and a fraction of a sample."""
    # Counting the samples up to each step takes a few launches, where a binary search takes one for each bit.
    next_steps = jnp.clip(jnp.ceil(lax.stop_gradient(steps)), 0, length).astype(np.int32)
    counts = vmap(partial(jnp.bincount, length=length))(next_steps)
    before = jnp.clip(jnp.cumsum(counts, axis=1)[:, wanted] - 1, 0, steps.shape[1] - 2)
    start = _take(steps, before)
    ahead, gap = wanted[None].astype(steps.dtype) - start, _take(steps, before + 1) - start
    if remainder is not None:
        ahead -= _take(remainder, before)
        gap += _take(remainder, before + 1) - _take(remainder, before)
    part = ahead / jnp.where(gap > 0, gap, 1)
    return before, jnp.where(part > 2, 2, part)  # It is larger only beyond the signal's end.


def _interpolate(x: Array, whole: Array, offset: Array) -> Array:
    """Lagrange's polynomial through the samples around each `whole + offset`."""
    first = jnp.clip(whole + jnp.floor(offset).astype(whole.dtype) - (NODES // 2 - 1), 0, x.shape[1] - NODES)
    at = offset + (whole - first)
    total = jnp.zeros_like(at)
    for node in range(NODES):
        others = [other for other in range(NODES) if other != node]
        weight = math.prod(at - other for other in others) * (1 / math.prod(node - other for other in others))
        total += weight * _take(x, first + node)
    return total


def _decimate(fine: Array) -> Array:
    """Filter `[factor, row, REACH + length + REACH]` to `[row, length]`."""
    factor, length = len(fine), fine.shape[2] - 2 * REACH
    taps = np.pad(low_pass(factor), (0, factor - 1)).reshape(-1, factor).astype(fine.dtype)
    by_lag = jnp.einsum("kf,frm->krm", taps, fine, precision="highest")
    return sum((by_lag[lag, :, lag : lag + length] for lag in range(1, len(taps))), by_lag[0, :, :length])


def _take(rows: Array, indices: Array) -> Array:
    return vmap(lambda row, at: row.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False))(
        rows, indices
    )
