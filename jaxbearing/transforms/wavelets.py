"""The wavelets of the plain form, as frequency responses of traced scales and parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Literal

from jaxbearing import backend
from jaxbearing.errors import ArgumentError, shown
from jaxbearing.transforms.arguments import is_traced
from jaxbearing.transforms.filter_banks import (
    MAX_SCALE,
    MIN_SCALE,
    OMEGA0_RANGE,
    as_omega0,
    as_scales,
    check_count,
)
from jaxbearing.transforms.quantities import as_numbers, nan_outside

Wavelet = str | Callable[[Array], Array]

_REACH = 12  # Past this many deviations a Gaussian is nothing, and its denormal numbers would be slow.
_MORSE_WIDTHS = 4  # A signal must be this many scales long, or the tails of a Morse wavelet wrap round.


def _morlet(u: Array, omega0: Array) -> Array:
    envelope = np.pi**-0.25 * jnp.exp(-(u**2) / 2)
    return lax.complex(envelope * jnp.cos(omega0 * u), envelope * jnp.sin(omega0 * u))


def _ricker(u: Array, *_: Array) -> Array:
    return 2 / (3**0.5 * np.pi**0.25) * (1 - u**2) * jnp.exp(-(u**2) / 2)


def _morse(omega: Array, omega0: Array) -> Array:
    """Gamma is 3, and beta is omega0^2 / 3. The peak then has the place, height and curvature of Morlet's."""
    ratio = jnp.where(omega <= 0, 1, omega / omega0)
    excess = ratio - 1
    # This is log(ratio) - (ratio^3 - 1) / 3, which near the peak would lose its digits.
    exponent = jnp.log(ratio) - excess * (1 + excess + excess**2 / 3)
    height = jnp.exp(jnp.maximum(omega0**2 / 3 * exponent, -(_REACH**2) / 2))
    return jnp.where(omega <= 0, 0, 2**0.5 * np.pi**0.25 * height)


_IN_TIME: dict[str, Callable[..., Array]] = {"morlet": _morlet, "ricker": _ricker}
_IN_FREQUENCY = {"morse": _morse}
WAVELETS = sorted(_IN_TIME | _IN_FREQUENCY)


@dataclass(frozen=True)
class Wavelets:
    """All that is static about the wavelets of one call.

    Attributes:
        identity: Equal for two calls only if their functions compute the same.
        count: How many scales there are.
        in_time: Whether `function` is the wavelet psi(u), which is Hermitian, or its Fourier transform.
        function: Of an array of times or angular frequencies, and then of the parameters.
    """

    identity: object
    count: int
    in_time: bool
    function: Callable[..., Array] = field(compare=False)

    def responses(self, scales: Array, *parameters: Array, size: int) -> Array:
        """`[scale, bin]`: what multiplies a signal's FFT of `size` points to give its coefficients."""
        scales = scales[:, None]
        if self.in_time:  # Transforming the samples keeps the aliasing of small scales, and cuts wide ones.
            u = jnp.minimum(jnp.arange(size // 2 + 1, dtype=scales.dtype)[None] / scales, _REACH)
            return jnp.fft.irfft(jnp.conj(self.function(u, *parameters)) * (size * lax.rsqrt(scales)), size)
        bins = jnp.arange(size)[None]
        radians = jnp.where(2 * bins < size, bins, bins - size).astype(scales.dtype) * (2 * np.pi / size)
        return jnp.conj(self.function(scales * radians, *parameters)) * jnp.sqrt(scales)


def named_wavelets(name: str, count: int) -> Wavelets:
    return Wavelets(name, count, name in _IN_TIME, (_IN_TIME | _IN_FREQUENCY)[name])


def has_filter_banks(wavelet: Any, scales: Any, omega0: Any) -> bool:
    """Whether filter banks can be built beforehand, which is quicker than the plain form."""
    is_in_time = isinstance(wavelet, str) and wavelet in _IN_TIME
    return is_in_time and not is_traced(scales) and not is_traced(omega0)


def as_wavelets(wavelet: Any, scales: Any, omega0: Any, x: Array) -> tuple[Wavelets, list]:
    """Check the arguments of a wavelet transform of `x`. The list holds the scales, then the parameters."""
    if not callable(wavelet) and not (isinstance(wavelet, str) and wavelet in WAVELETS):
        choices = ", ".join(WAVELETS)
        raise ArgumentError(
            f"wavelet must be one of {choices} or a function of frequency, got {shown(wavelet)}"
        )
    scales = _as_scale_array(scales, x, is_morse=not callable(wavelet) and wavelet == "morse")
    if callable(wavelet):
        identity, function, parameters = _opened(wavelet, x)
        return Wavelets(identity, len(scales), False, function), [scales, *parameters]
    omega0 = as_any_omega0(omega0).astype(x.dtype)
    return named_wavelets(wavelet, len(scales)), [scales, omega0]


def as_any_omega0(omega0: Any) -> Any:
    """Return `omega0`, which may be traced, as an array of shape ()."""
    if not is_traced(omega0):
        return np.asarray(as_omega0(omega0))
    omega0 = nan_outside("omega0", omega0, *OMEGA0_RANGE)
    if omega0.ndim:
        raise ArgumentError(f"omega0 must be one number, got shape {omega0.shape}")
    return omega0


def _as_scale_array(scales: Any, x: Array, *, is_morse: bool) -> Any:
    widest = min(MAX_SCALE, x.shape[-1] / _MORSE_WIDTHS) if is_morse else MAX_SCALE
    if is_traced(scales):
        scales = nan_outside("scales", scales, MIN_SCALE, widest)
        check_count(scales)
        return scales.astype(x.dtype)
    reason = "a quarter of the length, for the Morse wavelet; pad the signal with zeros"
    return as_numbers("scales", as_scales(scales), MIN_SCALE, widest, reason).astype(x.dtype)


def _opened(wavelet: Callable, x: Array) -> tuple[object, Callable[..., Array], list]:
    """A user's function as an identity, a pure function of arrays, and the traced values that it closes over.

    The function is traced on every call, since what it closes over, such as a module's weights, may change.
    """

    def at_one_frequency(omega: Array) -> Array:
        value = jnp.asarray(wavelet(omega))
        if value.shape:
            raise ArgumentError(f"wavelet must give one number for each frequency, got shape {value.shape}")
        return value.astype(jnp.result_type(x.dtype, 1j) if jnp.iscomplexobj(value) else x.dtype)

    omega = jax.ShapeDtypeStruct((), x.dtype)
    try:
        program = jax.make_jaxpr(at_one_frequency)(omega)
    except jax.errors.JAXTypeError as error:
        raise ArgumentError("wavelet must be written in jax.numpy, with jnp.where in place of if") from error
    constants = [None if is_traced(constant) else constant for constant in program.consts]

    def at_every_frequency(omega: Array, *parameters: Array) -> Array:
        if not parameters:  # Unlike its jaxpr, the function itself can be traced on any kind of mesh.
            return jnp.vectorize(at_one_frequency)(omega)
        given = iter(parameters)
        values = [next(given) if constant is None else constant for constant in constants]
        return jnp.vectorize(lambda one: jax.core.eval_jaxpr(program.jaxpr, values, one)[0])(omega)

    # A direct call finds its compiled program again by what the function computes.
    identity = object() if backend.is_tracing() else (str(program), *map(_as_bytes, _constants(program)))
    return identity, at_every_frequency, [constant for constant in program.consts if is_traced(constant)]


def _constants(program: Any) -> Iterator[Any]:
    """Those of a jaxpr and of the jaxprs inside it, since its text leaves arrays out."""
    yield from getattr(program, "consts", ())
    for equation in program.eqns:
        yield from (operand.val for operand in equation.invars if isinstance(operand, Literal))
        for parameter in jax.tree.leaves(equation.params):
            if hasattr(parameter, "eqns"):
                yield from _constants(parameter)


def _as_bytes(constant: Any) -> bytes:
    is_key = isinstance(constant, Array) and jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes()
