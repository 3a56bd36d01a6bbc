"""The interface between a diagnosis method and the one trainer, evaluator and report."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import msgspec
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from jaxbearing.data.recording import Recording
from jaxbearing.errors import require
from jaxbearing.methods.recipe import BASIC_RECIPE, Recipe, SampledSchedule
from jaxbearing.methods.settings import coerce_settings
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output
from jaxbearing.transforms.augmentation import low_frequency_noise, with_noise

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
    at `frequencies[panel]` Hz. A panel in `kept` is [class, component] of singular values, and its entry
    there says which of them were kept.
    """

    title: str
    caption: str
    panels: Mapping[str, Array | np.ndarray]
    frequencies: Mapping[str, np.ndarray] = field(default_factory=dict)
    kept: Mapping[str, np.ndarray] = field(default_factory=dict)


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
    recipe: Recipe = BASIC_RECIPE
    # `dataclasses.replace` carries this over, so that a preset keeps its recipe under a partial one.
    _recipe_before: Recipe | None = field(default=None, repr=False, compare=False)

    def __init_subclass__(cls, **options: Any) -> None:
        """A class's default recipe keeps what it leaves unset from the class that it extends."""
        super().__init_subclass__(**options)
        if isinstance(declared := vars(cls).get("recipe"), Recipe):
            cls.recipe = declared.over(super(cls, cls).recipe)  # type: ignore[misc]

    def __post_init__(self) -> None:
        require(isinstance(self.recipe, Recipe), "recipe", self.recipe, "a jb.Recipe")
        coerce_settings(self)
        recipe = self.recipe.over(self._recipe_before or type(self).recipe).over(BASIC_RECIPE)
        object.__setattr__(self, "recipe", recipe)
        object.__setattr__(self, "_recipe_before", recipe)
        require(self.window >= 2, "window", self.window, "2 or more samples")
        require(self.hop >= 1, "hop", self.hop, "1 or more samples")

    @property
    def spares_a_sensor(self) -> bool:
        """Whether, given two channels, it learns to answer with either one dead or swamped."""
        return False

    def in_full(self) -> Self:
        """The same method, with the value in use for each setting that None leaves to follow another."""
        return self

    def adapted_to(self, recordings: Sequence[Recording]) -> Self:
        """The settings to train with, where they depend on the data's sample rate or length."""
        return self

    @abstractmethod
    def features(self, windows: Array, context: Context) -> Features:
        """Pure and jittable, from [batch, channel, time] to named arrays [batch, ..., channel].

        Each window has lost its mean, and each channel has unit RMS over the training set. The trainer
        then standardises each feature along its last axis.
        """

    @abstractmethod
    def network(self, shapes: Shapes, classes: int, rngs: nnx.Rngs) -> nnx.Module:
        """A module from features to an `Output`. `shapes` are the features', without the batch axis."""

    def postprocess(self, output: Output, features: Features) -> Output:
        """Correct a trained network's output. The features are those before standardising."""
        return output

    def augment(self, windows: Array, key: Array) -> Array:
        """A random variation of the windows. By default it is `add_noise`."""
        return self.add_noise(windows, key)

    def add_noise(self, windows: Array, key: Array) -> Array:
        """Add the recipe's noise. A model takes its training windows in this noise as familiar."""
        recipe = self.recipe
        noisy = with_noise(windows, key, db=recipe.noise_db, share=recipe.noisy)
        if not recipe.coloured:
            return noisy
        other_key = jax.random.fold_in(key, 3)  # Keys 0 to 2 are the white noise's.
        return noisy + low_frequency_noise(windows, other_key, db=recipe.coloured_db, share=recipe.coloured)

    def optimizer(self, schedule: optax.Schedule) -> optax.GradientTransformation:
        """The Optax optimiser, which is Adam by default. The recipe's clipping and weight decay are added.

        Args:
            schedule: From the step to the learning rate, as the recipe sets it.
        """
        return optax.adam(schedule)

    def loss(self, output: Output, truth: Array) -> Array:
        """The scalar to minimise. By default it is the cross entropy of the logits, plus each branch's.

        Args:
            output: The network's, for a whole batch, even where several devices share it.
            truth: `[batch, class]`: 1 where a window is of that class, and otherwise 0.
        """
        recipe, target = self.recipe, TARGETS[self.target]
        losses = (
            target.loss(logits, truth, recipe.label_smoothing, recipe.class_weights)
            for logits in (output.logits, *output.branches.values())
        )
        return reduce(operator.add, losses)

    def illustrate(self, windows: Array, sample_rate: float) -> list[Illustration]:
        """Figures that show what `features` does to these windows."""
        return []


def settings_of(method: Method) -> dict[str, Any]:
    """The method's settings as plain values, as they are stored."""
    if callable(rate := method.recipe.learning_rate):
        method = replace(method, recipe=Recipe(learning_rate=SampledSchedule.of(rate)))
    settings = msgspec.to_builtins(method, enc_hook=_stored_form)
    del settings["_recipe_before"]
    return msgspec.json.decode(msgspec.json.encode(settings))


def _stored_form(setting: Any) -> Any:
    require(isinstance(setting, np.generic), "each setting", setting, "a number, a string, None or a tuple")
    return setting.item()


def overrides(method: Method, hook: str) -> bool:
    return getattr(type(method), hook) is not getattr(Method, hook)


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
