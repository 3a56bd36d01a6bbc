"""The wavelet transform in its plain form: one FFT of the whole signal, with every wavelet's response.

The responses are computed on the device, so neither the launches nor the constants grow with the length.
An accelerator takes this form for long signals. Every platform takes it for traced scales, and for
wavelets that are defined in frequency.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from scipy.fft import next_fast_len

from jaxbearing import backend
from jaxbearing.derivatives import restricted
from jaxbearing.transforms import fourier
from jaxbearing.transforms.chunking import Kernel, RowBytes, in_chunks
from jaxbearing.transforms.filter_banks import Octave
from jaxbearing.transforms.wavelets import Wavelets, named_wavelets

_SHORT_LENGTH = 8192
_SHORT_COEFFICIENTS = 2**21
_SCALES = 1  # their place among a kernel's arguments
_POINT_BYTES = 20  # for a complex product, its inverse FFT, and a real response
_GRADIENT_POINT_BYTES = 30
_CPU_ROWS = (
    4  # A CPU's chunk is this many times its usual size, since its rows share the cost of the responses.
)


def is_faster(wavelets: Octave) -> bool:
    """Whether to use this form. Stored filter banks move less memory, but suit only short signals."""
    is_short = wavelets.length <= min(_SHORT_LENGTH, _SHORT_COEFFICIENTS // len(wavelets.scales))
    return not (backend.on_cpu() or is_short)


def static_kernel(
    wavelets: Octave, finish: Callable[[Array], Array] = lambda w: w
) -> tuple[Kernel, RowBytes]:
    """The map from rows to `finish` of their coefficients `[row, scale, time]`, and a row's memory."""
    size = _fft_size(wavelets)
    responses: Callable = _responses
    tables = _tables(wavelets)
    if wavelets.name != "morlet":
        named = named_wavelets(wavelets.name, len(wavelets.scales))
        responses, tables = named.responses, (np.array(wavelets.scales, wavelets.dtype),)
    kernel = partial(_filtered, responses=responses, tables=tables, size=size, finish=finish)
    return kernel, _row_bytes(len(wavelets.scales), size)


def traced_kernel(
    wavelets: Wavelets, length: int, finish: Callable[[Array], Array] = lambda w: w
) -> tuple[Kernel, RowBytes]:
    """The same for any wavelets, as a map from rows, scales and the wavelets' parameters."""
    size = next_fast_len(2 * length, real=True)  # The scales are unknown, and may be as wide as the signal.

    def kernel(rows: Array, scales: Array, *parameters: Array) -> Array:
        def responses(some_scales: Array, *, size: int) -> Array:
            return wavelets.responses(some_scales, *parameters, size=size)

        return _filtered(rows, responses, (scales,), size, finish)

    return _by_slopes(kernel) if backend.on_cpu() else kernel, _row_bytes(wavelets.count, size)


def _by_slopes(kernel: Kernel) -> Kernel:
    """Where only the scales and single numbers are learned, differentiate by each in forward mode.

    A coefficient depends on one scale only, so one pass gives every slope, and the rows share the responses'
    derivatives. Reverse mode would go back through the responses for each row.
    """
    differentiable = jax.custom_jvp(kernel)

    def rule(arrays: tuple, tangents: tuple) -> tuple[Array, Array]:
        def along(directions: dict[int, Array]) -> tuple[Array, Array]:
            varies = [place in directions for place in range(len(arrays))]
            return jax.jvp(*restricted(kernel, arrays, varies), list(directions.values()))

        varying = {place: t for place, t in enumerate(tangents) if not isinstance(t, SymbolicZero)}
        if any(tangent.ndim and place != _SCALES for place, tangent in varying.items()):
            return along(varying)
        changes = []
        for place, tangent in varying.items():
            result, slopes = along({place: jnp.ones_like(arrays[place])})
            changes.append(slopes * tangent.reshape(1, -1, 1))
        return result, reduce(jnp.add, changes)

    differentiable.defjvp(rule, symbolic_zeros=True)
    return differentiable


def _row_bytes(scales: int, size: int) -> RowBytes:
    points = (scales + 1) * size
    return RowBytes(8 * points // _CPU_ROWS, _POINT_BYTES * points, _GRADIENT_POINT_BYTES * points)


def _filtered(rows: Array, responses: Callable, tables: tuple, size: int, finish: Callable) -> Array:
    """Take as many scales at a time as fit the budget. Each table has an entry for each scale."""
    spectrum = jnp.fft.fft(rows, size)

    def of_scales(*tables: Any) -> Array:
        product = spectrum[:, None] * responses(*tables, size=size)[None]
        return finish(fourier.ifft(product, size)[..., : rows.shape[1]])

    at_once = backend.chunk_bytes() // (_GRADIENT_POINT_BYTES * size * rows.dtype.itemsize // 4) - 1
    if len(tables[0]) <= at_once:
        return of_scales(*tables)
    scale_first = jax.checkpoint(lambda *tables: of_scales(*tables).swapaxes(0, 1))
    return in_chunks(scale_first, max(1, at_once // 2), *tables, like=rows).swapaxes(0, 1)


def _fft_size(wavelets: Octave) -> int:
    """Long enough that nothing wraps round. Lags beyond the length meet no sample."""
    return next_fast_len(wavelets.length + min(wavelets.reach, wavelets.length - 1), real=True)


def _tables(wavelets: Octave) -> tuple[np.ndarray, ...]:
    """Each scale, and its wavelet's cycles per sample as a 32-bit fraction and what that leaves over."""
    scales = np.array(wavelets.scales)[:, None]
    remainder, fraction = np.modf(wavelets.omega0 / (2 * np.pi * scales) % 1 * 2**32)
    return scales.astype(wavelets.dtype), fraction.astype(np.uint32), remainder.astype(wavelets.dtype)


def _responses(scales: Array, fraction: Array, remainder: Array, *, size: int) -> Array:
    """`[scale, bin]`: the FFT of each sampled wavelet. It is real, so the lags from zero up are enough."""
    steps = jnp.arange(size // 2 + 1, dtype=jnp.uint32)[None]
    lags = steps.astype(scales.dtype)
    # The integer product drops whole cycles exactly, where a float32 phase would lose its digits to them.
    within_cycle = lax.bitcast_convert_type(steps * fraction, jnp.int32).astype(scales.dtype)
    phases = 2 * np.pi / 2**32 * (within_cycle + lags * remainder)
    envelope = jnp.exp(-((lags / scales) ** 2) / 2) * (size / np.pi**0.25 * lax.rsqrt(scales))
    return jnp.fft.irfft(lax.complex(envelope * jnp.cos(phases), -envelope * jnp.sin(phases)), size)
