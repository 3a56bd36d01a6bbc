"""The settings of training."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from jaxbearing.errors import require
from jaxbearing.methods.settings import coerce_settings

UNSET: Any = msgspec.UNSET
SCHEDULE_STEPS = np.unique(np.geomspace(1, 2**20, 81).astype(int)) - 1  # at which a schedule is stored


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. Whatever is left unset keeps the value of the method that gets the recipe.

    A method of your own starts from `BASIC_RECIPE`.

    Attributes:
        epochs: Passes over the training set.
        batch_size: Windows in one step.
        learning_rate: The highest rate. It may also be a function from the step to the rate, such as an
            Optax schedule, which then replaces `warmup` and `decay`.
        decay: Let the rate fall to zero along a cosine.
        warmup: The share of the steps over which the rate first rises from zero.
        weight_decay: Each step shrinks every weight by this times the learning rate, as AdamW does.
        clip_norm: Gradients whose global norm is larger are scaled down to it. None leaves them alone.
        label_smoothing: The share of each target that is spread evenly over the answers.
        class_weights: Of each class in the loss: `"balanced"`, a dictionary by class name in which the
            other classes have 1, or a number for each class. None weights them equally.
        patience: Stop after this many epochs without a lower validation loss, and keep the best epoch's
            weights. None trains to the end, and keeps the last epoch's.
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
    learning_rate: Any = UNSET
    decay: bool = UNSET
    warmup: float = UNSET
    weight_decay: float = UNSET
    clip_norm: float | None = UNSET
    label_smoothing: float = UNSET
    class_weights: Any = UNSET
    patience: int | None = UNSET
    shares: tuple[float, float, float] = UNSET
    min_windows: int = UNSET
    draws: int = UNSET
    noise_db: tuple[float, float] = UNSET
    noisy: float = UNSET
    coloured: float = UNSET
    coloured_db: tuple[float, float] = UNSET
    precision: Literal["float32", "bfloat16"] = UNSET

    def __post_init__(self) -> None:
        coerce_settings(self)
        object.__setattr__(self, "learning_rate", _as_rate(self.learning_rate))
        object.__setattr__(self, "class_weights", _as_weights(self.class_weights))
        for name, (is_valid, expected) in _RECIPE_LIMITS.items():
            value = getattr(self, name)
            require(value is UNSET or is_valid(value), name, value, expected)

    def over(self, other: "Recipe") -> "Recipe":
        """This recipe, with the other's values wherever it leaves one unset."""
        return replace(other, **{name: value for name, value in vars(self).items() if value is not UNSET})


@dataclass(frozen=True)
class SampledSchedule:
    """What is stored of a function from the step to the learning rate: its values at some steps."""

    steps: tuple[int, ...]
    rates: tuple[float, ...]

    @classmethod
    def of(cls, schedule: Callable) -> "SampledSchedule":
        rates = rates_at(schedule, SCHEDULE_STEPS).tolist()
        # Four digits are the same on any device.
        return cls(tuple(SCHEDULE_STEPS.tolist()), tuple(float(f"{rate:.4g}") for rate in rates))

    def __call__(self, step: Any) -> Any:
        return jnp.interp(step, np.array(self.steps), np.array(self.rates))


def rates_at(schedule: Callable, steps: np.ndarray) -> np.ndarray:
    try:
        rates = np.asarray(jax.vmap(schedule)(steps), np.float32)
    except TypeError:  # The function branches in Python, and so takes one step at a time.
        rates = np.array([schedule(step) for step in steps.tolist()], np.float32)
    is_valid = rates.shape == steps.shape and bool(np.all(np.isfinite(rates) & (rates >= 0)))
    require(is_valid, "learning_rate", schedule, "a function that gives one rate from 0 for each step")
    return rates


def _as_rate(rate: Any) -> Any:
    if isinstance(rate, Mapping) and rate.keys() == {"steps", "rates"}:
        return SampledSchedule(tuple(rate["steps"]), tuple(rate["rates"]))
    return float(rate) if isinstance(rate, Real) else rate


def _as_weights(weights: Any) -> Any:
    """In a form that can be hashed: numbers, or pairs of a class name and a number."""
    if weights is UNSET or weights is None or (isinstance(weights, str) and weights == "balanced"):
        return weights
    try:
        entries: Any = tuple(weights.items() if isinstance(weights, Mapping) else weights)
        if all(isinstance(entry, Sequence) for entry in entries):
            entries = tuple((str(name), float(weight)) for name, weight in entries)
            numbers = [weight for _, weight in entries]
        else:
            numbers = [float(weight) for weight in entries]
            entries = tuple(numbers)
        is_valid = bool(numbers) and all(0 <= weight < math.inf for weight in numbers)
    except (TypeError, ValueError):
        is_valid = False
    require(is_valid, "class_weights", weights, "'balanced', or weights from 0 in a dictionary or a list")
    return entries


def _are_shares(shares: tuple[float, float, float]) -> bool:
    train, validation, test = shares
    return train > 0 and validation >= 0 and test > 0 and math.isclose(sum(shares), 1)


def _is_rate(rate: Any) -> bool:
    return callable(rate) or (isinstance(rate, float) and 0 < rate < math.inf)


_COUNT = (lambda value: value >= 1, "a whole number from 1")
_SHARE = (lambda share: 0 <= share <= 1, "from 0 to 1")
_PART = (lambda share: 0 <= share < 1, "from 0 to below 1")
_DECIBELS = (lambda db: all(map(math.isfinite, db)), "two finite numbers")
_RECIPE_LIMITS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "epochs": _COUNT,
    "batch_size": _COUNT,
    "draws": _COUNT,
    "learning_rate": (_is_rate, "positive, or a function of the step"),
    "warmup": _PART,
    "weight_decay": (lambda rate: 0 <= rate < math.inf, "0 or more"),
    "clip_norm": (lambda norm: norm is None or 0 < norm < math.inf, "positive, or None"),
    "label_smoothing": _PART,
    "patience": (lambda epochs: epochs is None or epochs >= 1, "1 or more epochs, or None"),
    "noise_db": _DECIBELS,
    "noisy": _SHARE,
    "coloured": _SHARE,
    "coloured_db": _DECIBELS,
    "shares": (_are_shares, "three fractions that sum to 1, the first and last above 0"),
}
BASIC_RECIPE = Recipe(
    epochs=10,
    batch_size=32,
    learning_rate=2e-3,
    decay=True,
    warmup=0.1,
    weight_decay=0.0,
    clip_norm=None,
    label_smoothing=0.0,
    class_weights=None,
    patience=None,
    shares=(0.7, 0.1, 0.2),
    min_windows=0,
    draws=1,
    noise_db=(5.0, 25.0),
    noisy=1.0,
    coloured=0.0,
    coloured_db=(-4.0, 8.0),
    precision="float32",
)
