"""Setting apart a tone that hides the rest of a signal, such as the supply in a motor's current."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbearing import backend
from jaxbearing.transforms.quantities import kurtosis, safe_sqrt
from jaxbearing.transforms.ssa import ssa

DOMINANT_SHARE = 0.9  # of the variance, in SSA's leading pair of components
TONE_KURTOSIS = 2.0  # A sine has 1.5. Noise in a narrow band can fill the leading pair too, but has 3.
ROUNDING = 1e-6  # of the signal's deviation. A weaker remainder is rounding error.


def looks_like_a_tone(x: Array) -> Array:
    """`[..., 1]`: a quick test, which every signal that has a dominant tone passes."""
    fourth_moment = kurtosis(x)
    return (fourth_moment > 0) & (fourth_moment < TONE_KURTOSIS)


@partial(jax.jit, static_argnames="window")
def beside_dominant_tone(x: Array, *, window: int) -> tuple[Array, Array]:
    """Whether each centred signal is nearly all one tone, `[..., 1]`; and what remains of those that are.

    The tone is the leading pair of SSA components. The remainder is raised to the signal's own level.
    """

    def leading_pair(x: Array) -> Array:
        return ssa(x, window=window, rank=2)

    def only_if_needed(x: Array) -> Array:
        """Vibration is rarely a tone. An accelerator would make the host wait for this choice."""
        if jax.typeof(x).sharding.mesh.size > 1:  # The devices would have to agree on the choice.
            return leading_pair(x)
        return lax.cond(looks_like_a_tone(x).any(), leading_pair, jnp.zeros_like, x)

    remainder = x - backend.by_platform(x, cpu=only_if_needed, accelerator=leading_pair)
    level, remaining_level = (safe_sqrt(each.var(axis=-1, keepdims=True)) for each in (x, remainder))
    is_tone = looks_like_a_tone(x) & (remaining_level**2 < (1 - DOMINANT_SHARE) * level**2)
    gain = level / jnp.where(is_tone, jnp.maximum(remaining_level, ROUNDING * level), 1)
    return is_tone, gain * remainder
