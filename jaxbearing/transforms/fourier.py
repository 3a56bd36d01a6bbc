"""`jnp.fft` for `[row, time]`, and quicker than it on a CPU for one long signal."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxbearing import backend
from jaxbearing.transforms.cpu import two_step_fft


def rfft(x: Array) -> Array:
    return _either(jnp.fft.rfft, two_step_fft.rfft, x, x.shape[-1])


def irfft(spectrum: Array, length: int) -> Array:
    return _either(jnp.fft.irfft, two_step_fft.irfft, spectrum, length)


def ifft(spectrum: Array, length: int) -> Array:
    return _either(jnp.fft.ifft, two_step_fft.ifft, spectrum, length)


def _either(plain: Callable, in_two_steps: Callable, x: Array, length: int) -> Array:
    sides = two_step_fft.grid_sides(length) if backend.on_cpu() else None
    return in_two_steps(x, *sides) if sides else plain(x, length)
