"""Compile a program, and count what it would run."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import jax

from jaxbearing.transforms.chunking import LOOP_NAME

COMPILER_OPTIONS: dict[str, str | bool] = {"xla_gpu_autotune_level": "0"}  # Autotuning needs a card.
ITEM_BYTES = {
    "pred": 1,
    "s8": 1,
    "u8": 1,
    "bf16": 2,
    "f16": 2,
    "f64": 8,
    "s64": 8,
    "u64": 8,
    "c64": 8,
    "c128": 16,
}
NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "partition-id"}
COLLECTIVE = re.compile(r"(all-|collective-|reduce-scatter|ragged-all-)(?!.*-done)")


@dataclass(frozen=True)
class Plan:
    """What one card would do.

    Attributes:
        launches: Kernels and library calls. A loop of unknown length counts once, and so does every branch.
        chunks: How many times the loops over chunks run their innermost body, or 1 without such a loop.
        traffic: The bytes that all launches read and write, over those of the arguments and results.
        float64_share: The part of that traffic that is in double precision.
        temporary_bytes: The memory held beside the arguments and results.
        collectives: The program's exchanges between cards.
        host_waits: Loops of unknown length and branches. At each, the host waits for the card.
        is_split: Whether every result is split over the cards.
    """

    launches: int
    chunks: int
    traffic: float
    float64_share: float
    temporary_bytes: int
    collectives: int
    host_waits: int
    is_split: bool


class Step(NamedTuple):
    """One instruction of a compiled program."""

    name: str
    types: str
    operation: str
    rest: str


def plan(lowered: jax.stages.Lowered) -> Plan:
    compiled = lowered.compile(COMPILER_OPTIONS)
    counts = count(compiled.as_text() or "")
    memory = compiled.memory_analysis()
    assert memory is not None
    return Plan(
        launches=counts["launches"],
        chunks=max(1, counts["chunks"]),
        traffic=counts["bytes"] / (memory.argument_size_in_bytes + memory.output_size_in_bytes),
        float64_share=counts["float64_bytes"] / max(1, counts["bytes"]),
        temporary_bytes=memory.temp_size_in_bytes,
        collectives=counts["collectives"],
        host_waits=counts["host_waits"],
        is_split=not any(each.is_fully_replicated for each in jax.tree.leaves(compiled.output_shardings)),
    )


def count(text: str) -> Counter:
    """The launches, chunks, bytes, float64 bytes, collectives and host waits in a program's HLO text."""
    bodies, entry = _computations(text)
    counts: Counter = Counter()
    counts["collectives"] = sum(bool(COLLECTIVE.match(s.operation)) for body in bodies.values() for s in body)
    _count(bodies, entry, counts, times=1, carried=set())
    return counts


def _computations(text: str) -> tuple[dict[str, list[Step]], str]:
    """The steps of each computation, and the name of the one that starts the program."""
    bodies: dict[str, list[Step]] = {}
    name = entry = ""
    for line in text.splitlines():
        if head := re.match(r"(ENTRY )?%([\w.\-]+) \(.*\{$", line):
            name = head[2]
            entry = name if head[1] else entry
            bodies[name] = []
        elif step := re.match(r"\s+(?:ROOT )?%([\w.\-]+) = (\(.*?\)|\S+) ([\w\-]+)\((.*)", line):
            bodies[name].append(Step(*step.groups()))
    return bodies, entry


def _count(bodies: dict[str, list[Step]], name: str, counts: Counter, times: int, carried: set) -> None:
    """Add a computation that runs `times`. The enclosing loop hands on arrays of the `carried` shapes."""
    types = {step.name: step.types for step in bodies[name]}
    for step in bodies[name]:
        if step.operation == "while":
            known = re.search(r'known_trip_count":\{"n":"(\d+)"', step.rest)
            turns = times * (int(known[1]) if known else 1)
            counts["host_waits"] += known is None
            condition, body = re.findall(r"(?:condition|body)=%([\w.\-]+)", step.rest)
            if any(re.search(rf"{LOOP_NAME}\)*/while/cond", test.rest) for test in bodies[condition]):
                counts["chunks"] = max(counts["chunks"], turns)
            _count(bodies, body, counts, turns, set(_arrays(step.types)))
        elif step.operation in ("call", "conditional"):
            counts["host_waits"] += step.operation == "conditional"
            for called in set(_names(step.rest)) & bodies.keys():
                _count(bodies, called, counts, times, carried)
        elif step.operation not in NO_KERNEL:
            counts["launches"] += times
            operands = [types.get(operand, "") for operand in _names(step.rest.split(")")[0])]
            for kind, shape in _arrays(" ".join([step.types, *operands])):
                # Each turn of a loop touches only its own part of what the loop carries.
                passes = 1 if (kind, shape) in carried else times
                moved = passes * ITEM_BYTES.get(kind, 4) * math.prod(int(n) for n in shape.split(",") if n)
                counts["bytes"] += moved
                counts["float64_bytes"] += moved * (kind in ("f64", "c128"))


def _names(text: str) -> list[str]:
    return re.findall(r"%([\w.\-]+)", text)


def _arrays(types: str) -> list[tuple[str, str]]:
    return re.findall(r"(\w+)\[([\d,]*)\]", types)
