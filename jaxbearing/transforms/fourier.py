"""`jnp.fft` for `[..., time]`, and quicker than it on a CPU for one long signal."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxbearing import backend
from jaxbearing.transforms.cpu import two_step_fft

# XLA plans an FFT anew for each chunk, at the cost of about five rows, and gives each vector lane a row.
FEWEST_ROWS = 16


def rfft(x: Array) -> Array:
    return _either(jnp.fft.rfft, two_step_fft.rfft, x, x.shape[-1])


def irfft(spectrum: Array, length: int) -> Array:
    return _either(jnp.fft.irfft, two_step_fft.irfft, spectrum, length)


def ifft(spectrum: Array, length: int) -> Array:
    return _either(jnp.fft.ifft, two_step_fft.ifft, spectrum, length)


def cached_bytes(length: int, per_sample: int) -> int:
    """`RowBytes.cpu` for a kernel of whole-signal FFTs. Enough rows go together to outweigh the cache."""
    size = per_sample * length
    return min(size, backend.CPU_CHUNK_BYTES // FEWEST_ROWS) if length < backend.CPU_LONG_SIGNAL else size


def _either(plain: Callable, in_two_steps: Callable, x: Array, length: int) -> Array:
    sides = two_step_fft.grid_sides(length) if backend.on_cpu() else None
    if not sides:
        return plain(x, length)
    rows = in_two_steps(lax.collapse(x, 0, -1), *sides)
    return rows.reshape(*x.shape[:-1], rows.shape[-1])
