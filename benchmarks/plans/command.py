"""`python -m benchmarks --plan`: compile the cases side by side, and hold each plan to its budget."""

import json
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import cache
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import jax

from benchmarks import plans
from benchmarks.plans import cards, program, table
from benchmarks.plans.case import Case
from jaxbearing.backend import THREADS

MOST_PROCESSES = 8  # Each holds a compiler of about a gigabyte.


@cache
def all_cases() -> dict[str, Case]:
    names = [module.name for module in pkgutil.iter_modules(plans.__path__)]
    modules = [import_module(f"{plans.__name__}.{name}") for name in names]
    return {case.name: case for module in modules if hasattr(module, "cases") for case in module.cases()}


def run(words: Sequence[str], *, quick: bool, markdown: bool, json_file: Path | None) -> int:
    """Plan the cases whose name holds one of `words`, or all. The status is 1 if a budget is broken."""
    if mistake := _unknown(words) or cards.missing_compiler():
        print(mistake, file=sys.stderr)
        return 2

    names = [name for name in all_cases() if not words or any(word in name for word in words)]
    records = list(_planned(names, quick))
    if json_file:
        json_file.write_text(json.dumps({"jax": jax.__version__, "plans": records}, indent=1))
    print(f"Plans by the GPU compiler of jax {jax.__version__}. Nothing was run or timed.", end="\n\n")
    table.show(records, markdown=markdown)
    for record in records:
        for breach in record["breaches"]:
            print(f"{record['case']}, on {record['cards']} x {record['card']}: {breach}", file=sys.stderr)
    return int(any(record["breaches"] for record in records))


def _unknown(words: Sequence[str]) -> str | None:
    for word in words:
        if not any(word in name for name in all_cases()):
            subjects = ", ".join(dict.fromkeys(name.split(",")[0] for name in all_cases()))
            return f"No plan's name holds {word!r}; choose from {subjects}."
    return None


def _planned(names: list[str], quick: bool) -> Iterator[dict[str, Any]]:
    processes = min(THREADS, MOST_PROCESSES)
    with ProcessPoolExecutor(processes, get_context("spawn"), _set_up_worker) as pool:
        results = pool.map(_records, names, [quick] * len(names))
        for number, (name, records) in enumerate(zip(names, results, strict=True), 1):
            print(f"{number}/{len(names)} {name}", file=sys.stderr)
            yield from records


def _set_up_worker() -> None:
    """A worker must not look for a card. Without a driver the plugin logs errors, yet it compiles."""
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    jax.config.update("jax_platforms", "cpu")
    logging.getLogger("jax").setLevel(logging.CRITICAL)


def _records(name: str, quick: bool) -> list[dict[str, Any]]:
    case, records = all_cases()[name], []
    for card, count in case.targets[:1] if quick else case.targets:
        try:
            plan = program.plan(case.lower(cards.devices(card, count)))
        except Exception as error:
            error.add_note(f"The case was {name!r}, on {count} x {card}.")
            raise
        verdict = {
            "allowed_launches": case.budget.allowed_launches(plan),
            "breaches": case.budget.breaches(plan, count),
        }
        records.append({"case": name, "card": card, "cards": count} | asdict(plan) | verdict)
    return records
