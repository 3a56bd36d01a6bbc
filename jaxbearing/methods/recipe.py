"""The settings of training."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec

from jaxbearing.errors import require

UNSET: Any = msgspec.UNSET


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train, with Adam. Whatever is left unset keeps the value of the method that gets the recipe.

    A method of your own starts from `BASIC_RECIPE`.

    Attributes:
        decay: Let the rate fall to zero along a cosine.
        warmup: The share of the steps over which the rate first rises from zero.
        shares: Of the training, validation and test sets, where a protocol splits the data.
        min_windows: Windows overlap more than the method's `hop` says, if need be, to give this many.
        draws: Copies of each training window: the first as recorded, the others augmented.
            Fewer are made, down to two, where they would pass 30,000 windows in all.
        noise_db: The range of signal-to-noise ratios at which augmentation adds white noise.
        noisy: The share of the augmented windows that get that noise.
        coloured: The share that get pink to brown noise or mains hum, whether or not they get white noise.
        coloured_db: The range of signal-to-noise ratios for those.
        precision: Of the network's arithmetic in training. Weights, statistics and the loss stay float32.
    """

    epochs: int = UNSET
    batch_size: int = UNSET
    learning_rate: float = UNSET
    decay: bool = UNSET
    warmup: float = UNSET
    shares: tuple[float, float, float] = UNSET
    min_windows: int = UNSET
    draws: int = UNSET
    noise_db: tuple[float, float] = UNSET
    noisy: float = UNSET
    coloured: float = UNSET
    coloured_db: tuple[float, float] = UNSET
    precision: Literal["float32", "bfloat16"] = UNSET

    def __post_init__(self) -> None:
        for name, (is_valid, expected) in _RECIPE_LIMITS.items():
            value = getattr(self, name)
            require(value is UNSET or is_valid(value), name, value, expected)

    def over(self, other: "Recipe") -> "Recipe":
        """This recipe, with the other's values wherever it leaves one unset."""
        return replace(other, **{name: value for name, value in vars(self).items() if value is not UNSET})


def _are_shares(shares: tuple[float, float, float]) -> bool:
    train, validation, test = shares
    return train > 0 and validation >= 0 and test > 0 and math.isclose(sum(shares), 1)


_COUNT = (lambda value: isinstance(value, int) and value >= 1, "a whole number from 1")
_RECIPE_LIMITS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "epochs": _COUNT,
    "batch_size": _COUNT,
    "draws": _COUNT,
    "learning_rate": (lambda rate: 0 < rate < math.inf, "positive"),
    "warmup": (lambda share: 0 <= share < 1, "from 0 to below 1"),
    "noisy": (lambda share: 0 <= share <= 1, "from 0 to 1"),
    "coloured": (lambda share: 0 <= share <= 1, "from 0 to 1"),
    "precision": (lambda name: name in ("float32", "bfloat16"), "float32 or bfloat16"),
    "shares": (_are_shares, "three fractions that sum to 1, the first and last above 0"),
}
BASIC_RECIPE = Recipe(
    epochs=10,
    batch_size=32,
    learning_rate=2e-3,
    decay=True,
    warmup=0.1,
    shares=(0.7, 0.1, 0.2),
    min_windows=0,
    draws=1,
    noise_db=(5.0, 25.0),
    noisy=1.0,
    coloured=0.0,
    coloured_db=(-4.0, 8.0),
    precision="float32",
)
