"""The envelope method's encoder."""

from flax import nnx
from jaxtyping import Array, Float


class LineEncoder(nnx.Module):
    """One number for each line: the sum of its standardised views.

    It has no weights, so a classifier on it has six for each class. With a dozen bearings to learn from,
    a learned mix of the views and a hidden layer both did worse on new ones.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.width = shape[0]

    def __call__(self, strengths: Float[Array, "batch line view"]) -> Float[Array, "batch line"]:
        return strengths.sum(axis=-1)
