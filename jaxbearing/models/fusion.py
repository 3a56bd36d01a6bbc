"""The two ways to join encoders into a classifier. Each encoder reads the feature of its own name."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from jaxbearing.models.output import Output


class FeatureFusion(nnx.Module):
    """Concatenated embeddings, then a dense layer. An encoder is a module with a `width`."""

    def __init__(self, encoders: Mapping[str, Any], classes: int, *, rngs: nnx.Rngs) -> None:
        self.encoders = nnx.Dict(encoders)
        self.head = nnx.Linear(sum(encoder.width for encoder in encoders.values()), classes, rngs=rngs)

    def __call__(self, features: Mapping[str, Array]) -> Output:
        embedding = jnp.concatenate(
            [self.encoders[name](features[name]) for name in sorted(self.encoders)], -1
        )
        return Output(self.head(embedding), embedding)


class DecisionFusion(nnx.Module):
    """One classifier per encoder, and a learned mean of their probabilities: alpha F1 + (1 - alpha) F2.

    The weights are a softmax, so they start equal and stay in [0, 1]. With `exclusive=False` each class
    is a yes or no of its own.
    """

    def __init__(
        self, encoders: Mapping[str, Any], classes: int, *, exclusive: bool = True, rngs: nnx.Rngs
    ) -> None:
        self.branches = nnx.Dict(
            {name: FeatureFusion({name: e}, classes, rngs=rngs) for name, e in encoders.items()}
        )
        self.weight_logits = nnx.Param(jnp.zeros(len(encoders), jnp.float32))
        self.exclusive = exclusive

    def __call__(self, features: Mapping[str, Array]) -> Output:
        names = sorted(self.branches)
        outputs = [self.branches[name](features) for name in names]
        logits = [output.logits for output in outputs]
        log_weights = jax.nn.log_softmax(self.weight_logits[...])

        def mix(to_log_probabilities: Callable[[Array], Array]) -> Array:
            """Branch by branch, since XLA fuses that with the branches' own losses."""
            terms = (log_weights[at] + to_log_probabilities(each) for at, each in enumerate(logits))
            return reduce(jnp.logaddexp, terms)

        if self.exclusive:
            fused = mix(jax.nn.log_softmax)
        else:
            fused = mix(jax.nn.log_sigmoid) - mix(lambda each: jax.nn.log_sigmoid(-each))
        return Output(
            fused,
            jnp.concatenate([output.embedding for output in outputs], axis=-1),
            branches=dict(zip(names, logits, strict=True)),
            weights={
                name: jnp.full(fused.shape[:1], w)
                for name, w in zip(names, jnp.exp(log_weights), strict=True)
            },
        )
