"""What every network returns."""

from dataclasses import dataclass, field

import jax
from jaxtyping import Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Output:
    """One row per window in every array.

    Attributes:
        logits: [batch, class].
        embedding: [batch, width], what the classifier saw.
        branches: The logits of each part that is a classifier of its own. Each adds its own loss.
        weights: [batch], each branch's share in `logits`.
    """

    logits: Array
    embedding: Array
    branches: dict[str, Array] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)
