"""Flax's norms, with the same variables and results, in fewer launches on an accelerator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array

from jaxbearing import backend
from jaxbearing.layers.channels import channel_means, per_example


class BatchNorm(nnx.BatchNorm):
    """`nnx.BatchNorm`, whose gradient takes one pass of sums where Flax's takes three."""

    def __call__(self, x: Array, use_running_average: bool | None = None, **options: Any) -> Array:
        is_frozen = self.use_running_average if use_running_average is None else use_running_average
        is_usual = self.axis == -1 and self.use_scale and self.use_bias and self.dtype is None
        if is_frozen is not False or options or not is_usual:
            return super().__call__(x, use_running_average, **options)
        assert self.scale is not None and self.bias is not None
        x = x.astype(jnp.result_type(x, self.scale[...], jnp.float32))
        origin: Any = 0  # The result does not depend on it, so no gradient has to pass through it.
        if not self.use_fast_variance:
            # Any sample lies within a few deviations of the mean, which keeps the variance's digits.
            sample = x[tuple(size // 2 for size in x.shape[:-1])]
            (origin,) = self._over_devices(lax.stop_gradient(sample))
            x -= lax.broadcast_to_rank(origin, x.ndim)
        offset, square = self._over_devices(channel_means(x), channel_means(x**2))
        variance = jnp.maximum(square - offset**2, 0)

        gain = self.scale[...] * lax.rsqrt(variance + self.epsilon)
        y = x * per_example(gain, x) + per_example(self.bias[...] - offset * gain, x)
        mean, variance = lax.stop_gradient((origin + offset, variance))
        self.mean[...] = self._running(self.mean[...], mean)
        self.var[...] = self._running(self.var[...], variance)
        return y

    def _over_devices(self, *values: Array) -> Any:
        """The mean of each over the devices. They travel as one array, which takes the fewest launches."""
        if self.axis_name is None or lax.axis_size(self.axis_name) == 1:
            return values
        return jnp.unstack(
            lax.pmean(jnp.stack(values), self.axis_name, axis_index_groups=self.axis_index_groups)
        )

    def _running(self, average: Array, value: Array) -> Array:
        return self.momentum * average + (1 - self.momentum) * value


class LayerNorm(nnx.LayerNorm):
    """`nnx.LayerNorm`, with the gradients of its scale and bias in one launch on an accelerator."""

    def __call__(self, x: Array, **options: Any) -> Array:
        as_flax: Callable = nnx.LayerNorm.__call__
        is_usual = x.ndim > 2 and self.feature_axes == -1 and self.dtype is None
        if not is_usual or self.scale is None or self.bias is None:
            return as_flax(self, x, **options)
        scale, bias = self.scale[...], self.bias[...]

        def fused(x: Array) -> Array:
            plain = nnx.clone(self)
            plain.scale = plain.bias = None  # A copy without them only standardises.
            unit = as_flax(plain, x.astype(jnp.result_type(x, scale)), **options)
            return unit * per_example(scale, x) + per_example(bias, x)

        return backend.by_platform(x, cpu=partial(as_flax, self, **options), accelerator=fused)
