"""The two ways to join encoders into a classifier. Each encoder reads the feature of its own name."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike

from jaxbearing.errors import ArgumentError, shown
from jaxbearing.layers import checks
from jaxbearing.models.output import Output


class FeatureFusion(nnx.Module):
    """Classify the concatenated embeddings of one or more encoders with a dense layer, as MTSF-FM does.

    The input maps each encoder's name to its feature `[batch, ...]`, and the result is an `Output`.

    Args:
        encoders: By name. An encoder is a module with a `width`, which maps its feature to `[batch, width]`.
        classes: How many logits there are.
        dtype: Of the dense layer's computation and the logits. Each encoder has its own.
        rngs: For the dense layer's first weights.

    >>> from jaxbearing.models import StatisticsCNN
    >>> rngs = nnx.Rngs(0)
    >>> network = FeatureFusion({"statistics": StatisticsCNN(rngs=rngs)}, classes=4, rngs=rngs)
    >>> jax.eval_shape(network, {"statistics": jnp.ones((2, 13))}).logits.shape
    (2, 4)
    """

    def __init__(
        self, encoders: Mapping[str, Any], classes: int, *, dtype: DTypeLike | None = None, rngs: nnx.Rngs
    ) -> None:
        _check_encoders(encoders)
        classes = checks.as_size("classes", classes)
        checks.check_options(dtype, rngs)
        self.encoders = nnx.Dict(encoders)
        width = sum(encoder.width for encoder in encoders.values())
        self.head = nnx.Linear(width, classes, dtype=dtype, rngs=rngs)

    def __call__(self, features: Mapping[str, ArrayLike]) -> Output:
        names = sorted(self.encoders)
        _check_features(features, names)
        embeddings = [self.encoders[name](features[name]) for name in names]
        for name, part in zip(names, embeddings, strict=True):
            if part.shape[-1:] != (width := self.encoders[name].width,):
                raise ArgumentError(f"encoder {name!r} must give [batch, {width}], got shape {part.shape}")
        embedding = jnp.concatenate(embeddings, -1)
        return Output(self.head(embedding), embedding)


class DecisionFusion(nnx.Module):
    """Give each encoder a classifier of its own, and learn a mean of their probabilities, as MFFD does.

        F = alpha F1 + (1 - alpha) F2

    The weights are a softmax, so they start equal and stay in [0, 1]. The input maps each encoder's name to
    its feature `[batch, ...]`. The result is an `Output`, with each branch's logits and weight.

    Args:
        encoders: By name, as for `FeatureFusion`.
        classes: How many logits there are.
        exclusive: Whether a window has exactly one class. Otherwise each class is a yes or no of its own.
        dtype: Of the branches' dense layers. Their probabilities are mixed in float32.
        rngs: For the dense layers' first weights.

    >>> from jaxbearing.models import StatisticsCNN
    >>> rngs = nnx.Rngs(0)
    >>> encoders = {"sound": StatisticsCNN(rngs=rngs), "vibration": StatisticsCNN(rngs=rngs)}
    >>> sorted(DecisionFusion(encoders, classes=4, rngs=rngs).branches)
    ['sound', 'vibration']
    """

    def __init__(
        self,
        encoders: Mapping[str, Any],
        classes: int,
        *,
        exclusive: bool = True,
        dtype: DTypeLike | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        _check_encoders(encoders)
        self.branches = nnx.Dict(
            {name: FeatureFusion({name: e}, classes, dtype=dtype, rngs=rngs) for name, e in encoders.items()}
        )
        self.weight_logits = nnx.Param(jnp.zeros(len(encoders), jnp.float32))
        self.exclusive = exclusive

    def __call__(self, features: Mapping[str, ArrayLike]) -> Output:
        names = sorted(self.branches)
        _check_features(features, names)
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


def _check_encoders(encoders: Any) -> None:
    if (
        not isinstance(encoders, Mapping)
        or not encoders
        or not all(isinstance(name, str) for name in encoders)
    ):
        raise ArgumentError(f"encoders must be a dictionary of modules by name, got {shown(encoders)}")
    for name, encoder in encoders.items():
        if not callable(encoder) or not hasattr(encoder, "width"):
            raise ArgumentError(f"encoder {name!r} must be a module with a width, the size of its embedding")
        checks.as_size(f"the width of encoder {name!r}", encoder.width)


def _check_features(features: Any, names: list[str]) -> None:
    if not isinstance(features, Mapping) or not set(names) <= set(features):
        found = list(features) if isinstance(features, Mapping) else type(features).__name__
        raise ArgumentError(f"features must be a dictionary that holds {names}, got {found}")
    batches = {name: getattr(features[name], "shape", ())[:1] for name in names}
    if len(set(batches.values()) - {()}) > 1:
        raise ArgumentError(f"features must have the same batch size, got {batches}")
