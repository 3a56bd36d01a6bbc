"""What a study asks. It imports no JAX, so that an experiment's `--help` stays quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from jaxbearing.method import Method


@dataclass(frozen=True)
class Study:
    """Methods by the names of their rows.

    Attributes:
        published: By row and dataset, the paper's accuracy in percent.
        protocol: In place of the command's.
        shows: The figures that it adds to the bars, radar and curves.
    """

    title: str
    methods: Mapping[str, "Method"]
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    protocol: Literal["condition"] | None = None
    shows: Literal["classes", "noise", "sensors"] | None = None
