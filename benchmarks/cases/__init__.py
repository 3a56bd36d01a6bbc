"""Each module here is one case: it defines `workloads(quick)`, which yields `harness.Workload`s."""

import importlib
import pkgutil
from collections.abc import Iterable

from benchmarks.harness import Workload


def names() -> list[str]:
    """The cases. A module whose name starts with an underscore holds code that cases share."""
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def workloads(case: str, quick: bool) -> Iterable[Workload]:
    return importlib.import_module(f"{__name__}.{case}").workloads(quick)
