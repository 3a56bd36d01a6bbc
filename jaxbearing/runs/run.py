"""One run: a training and the scoring of its model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from jaxbearing.runs.feature_cache import FeatureCache
from jaxbearing.runs.identity import Identity
from jaxbearing.runs.training import Training
from jaxbearing.training.loop import OnEpoch, Progress

Record = TypeVar("Record")
Product = TypeVar("Product")


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(ABC, Generic[Record, Product]):
    """A training and the scoring of its model.

    Attributes:
        label: What the progress calls it.
        is_shown: Whether its product, such as the model, is needed as well as its record. Such a run keeps
            its last checkpoint, from which the product is made again after a stop.
    """

    record_type: ClassVar[type]

    label: str
    training: Training
    is_shown: bool = False

    @abstractmethod
    def scoring(self) -> dict[str, Any]:
        """All that decides the record besides the training."""

    @abstractmethod
    def execute(
        self, checkpoints: Path | None, progress: Progress, cache: FeatureCache, on_epoch: OnEpoch | None
    ) -> tuple[Record, Product]:
        """Train and score."""

    @cached_property
    def identity(self) -> Identity:
        return self.training.identity.including(self.scoring())
