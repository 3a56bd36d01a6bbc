"""The interface between a diagnosis method and the one trainer, evaluator and report."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from flax import nnx
from jaxtyping import Array

from jaxbearing.data.recording import Recording
from jaxbearing.errors import require
from jaxbearing.transforms.augmentation import with_noise

Features = dict[str, Array]
Shapes = Mapping[str, tuple[int, ...]]


class Context(NamedTuple):
    """What is known of each window. NaN where the recording does not say."""

    sample_rate: Array  # [batch], Hz
    rpm: Array  # [batch]
    orders: Array  # [batch, 4], in the order of `bearings.FaultOrders`


@dataclass(frozen=True)
class Illustration:
    """A figure for the report, with one example window per class.

    Each panel is [class, time] for a signal, or [class, frequency, time] for an image whose rows lie
    at `frequencies[panel]` Hz.
    """

    title: str
    caption: str
    panels: Mapping[str, Array | np.ndarray]
    frequencies: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train, with Adam.

    Attributes:
        decay: Let the rate fall to zero along a cosine.
        warmup: The share of the steps over which the rate first rises from zero.
        shares: Of the train, validation and test sides, where a protocol splits the data.
        min_windows: Windows overlap more than the method's `hop` says, if need be, to give this many.
        draws: Cached versions of each training window: the first as recorded, the others augmented.
            Fewer are made, down to two, where they would pass 30,000 windows in all.
        noise_db: The range of signal-to-noise ratios at which augmentation adds white noise.
        noisy: The share of the augmented windows that get that noise.
        precision: Of the network's arithmetic in training. Weights, statistics and the loss stay float32.
    """

    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 2e-3
    decay: bool = True
    warmup: float = 0.1
    shares: tuple[float, float, float] = (0.7, 0.1, 0.2)
    min_windows: int = 0
    draws: int = 1
    noise_db: tuple[float, float] = (5.0, 25.0)
    noisy: float = 1.0
    precision: Literal["float32", "bfloat16"] = "float32"

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "draws"):
            value = getattr(self, name)
            require(isinstance(value, int) and value >= 1, name, value, "a whole number from 1")
        require(0 < self.learning_rate < math.inf, "learning_rate", self.learning_rate, "positive")
        require(0 <= self.warmup < 1, "warmup", self.warmup, "from 0 to below 1")
        require(0 <= self.noisy <= 1, "noisy", self.noisy, "from 0 to 1")
        require(self.precision in ("float32", "bfloat16"), "precision", self.precision, "float32 or bfloat16")
        train, validation, test = self.shares
        whole = train > 0 and validation >= 0 and test > 0 and math.isclose(sum(self.shares), 1)
        require(whole, "shares", self.shares, "three fractions that sum to 1, the first and last above 0")


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Settings, features, a network and a recipe. Subclass it as a frozen dataclass of JSON-like values.

    Attributes:
        window: Samples per window.
        hop: Samples from one window to the next.
        target: One `class` per window (the label), or one yes or no for each of the `faults`.
    """

    name: ClassVar[str] = "custom method"
    channel_count: ClassVar[int] = 1  # the most that it reads; data with fewer gives it what there is
    needs_physics: ClassVar[bool] = False  # refuse recordings without rpm and geometry
    transfers: ClassVar[bool] = False  # meant for other machines, so `predict` does not flag them

    window: int = 2048
    hop: int = 2048
    target: Literal["class", "faults"] = "class"
    recipe: Recipe = Recipe()

    def __post_init__(self) -> None:
        require(isinstance(self.window, int) and self.window >= 2, "window", self.window, "2 or more samples")
        require(isinstance(self.hop, int) and self.hop >= 1, "hop", self.hop, "1 or more samples")
        require(self.target in ("class", "faults"), "target", self.target, "'class' or 'faults'")

    @property
    def spares_a_sensor(self) -> bool:
        """Whether, given two channels, it learns to answer with either one dead or swamped."""
        return False

    def adapted_to(self, recordings: Sequence[Recording]) -> Self:
        """The settings to train with, where they depend on the data's sample rate or length."""
        return self

    @abstractmethod
    def features(self, windows: Array, context: Context) -> Features:
        """Pure and jittable, from [batch, channel, time] to named arrays [batch, ..., channel].

        Each window has lost its mean, and each channel has unit RMS over the training side. The trainer
        then standardises each feature along its last axis.
        """

    @abstractmethod
    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        """A module from features to an `Output`. `shapes` are the features', without the batch axis."""

    def augment(self, windows: Array, key: Array) -> Array:
        """A random variation of raw windows: white noise at a ratio drawn from `recipe.noise_db`."""
        return with_noise(windows, key, db=self.recipe.noise_db, share=self.recipe.noisy)

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        """Figures that show what `features` does to these windows."""
        return []


def is_built_in(method: Method) -> bool:
    return type(method).__module__.startswith("jaxbearing.")


@dataclass(frozen=True, kw_only=True)
class ScikitMethod(Method):
    """Features for a scikit-learn classifier. It is fitted and scored, but never saved: that takes pickle."""

    @abstractmethod
    def estimator(self, seed: int) -> Any:
        """An unfitted classifier, which gets a window's standardised features as one row."""

    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        raise NotImplementedError(f"{self.name} has an estimator in place of a network")
