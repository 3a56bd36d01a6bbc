"""A program to plan, and the budget that its plan must keep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax

from benchmarks.plans.cards import CARDS
from benchmarks.plans.program import Plan
from jaxbearing.backend import MEMORY_BUDGET

Target = tuple[str, int]  # a card, and how many of it
EVERY_TARGET = tuple((card, count) for card in CARDS for count in (1, 2))


@dataclass(frozen=True)
class Budget:
    """The most that a plan may take on each card. None sets no limit.

    Attributes:
        launches: For each chunk that fills `temporary_bytes`. Smaller chunks earn no more launches.
        temporary_bytes: Beside the arguments and results.
        collectives: Exchanges between cards.
        host_waits: Loops of unknown length, and branches.
        float64_share: Of the memory traffic.
        stays_split: Whether every result must be split, where there are several cards.
    """

    launches: int | None
    temporary_bytes: int = MEMORY_BUDGET
    collectives: int | None = 0
    host_waits: int | None = 0
    float64_share: float | None = None
    stays_split: bool = True

    def allowed_launches(self, plan: Plan) -> int | None:
        filled = math.ceil(plan.chunks * min(1, plan.temporary_bytes / self.temporary_bytes))
        return None if self.launches is None else self.launches * max(1, filled)

    def breaches(self, plan: Plan, cards: int) -> list[str]:
        """A phrase for each limit that the plan breaks."""
        limits = {
            "launches": (plan.launches, self.allowed_launches(plan)),
            "temporary bytes": (plan.temporary_bytes, self.temporary_bytes),
            "collectives": (plan.collectives, self.collectives),
            "host waits": (plan.host_waits, self.host_waits),
            "share of float64": (plan.float64_share, self.float64_share),
        }
        found = [
            f"{name}: {value:,} for a budget of {limit:,}"
            for name, (value, limit) in limits.items()
            if limit is not None and value > limit
        ]
        is_gathered = self.stays_split and cards > 1 and not plan.is_split
        return [*found, "a result is not split over the cards"] if is_gathered else found


@dataclass(frozen=True)
class Case:
    """One program.

    Attributes:
        name: Unique. The command selects cases by any part of it.
        lower: Lowers the program for the given devices, which can hold no data: use `jax.ShapeDtypeStruct`.
        budget: For each of the targets.
        targets: The cards to compile for, and how many of each.
    """

    name: str
    lower: Callable[[Sequence[jax.Device]], jax.stages.Lowered]
    budget: Budget
    targets: tuple[Target, ...] = EVERY_TARGET
