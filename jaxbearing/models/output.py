"""What every network returns."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxtyping import Array


class Output(NamedTuple):
    """One row per window in every array.

    Attributes:
        logits: [batch, class].
        embedding: [batch, width], what the classifier saw.
        branches: The logits of each part that is a classifier of its own. Each adds its own loss.
        weights: [batch], each branch's share in `logits`.
        unfamiliar: [batch] of booleans for each reason, in words, why `predict` should not trust a window.
    """

    logits: Array
    embedding: Array
    branches: Mapping[str, Array] = {}
    weights: Mapping[str, Array] = {}
    unfamiliar: Mapping[str, Array] = {}
