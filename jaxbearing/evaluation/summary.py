"""Repeated runs, boiled down to what `metrics.json` holds."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import jax
import msgspec
import numpy as np

from jaxbearing.evaluation.holdout import Result
from jaxbearing.evaluation.metrics import Scores

HEADLINE = ("accuracy", "precision", "recall", "f1", "macro_auroc")


def _means(runs: Sequence[Scores]) -> dict[str, Any]:
    means = {name: float(np.mean([getattr(scores, name) for scores in runs])) for name in HEADLINE}
    spread = float(np.std([scores.accuracy for scores in runs], ddof=1)) if len(runs) > 1 else None
    return {**means, "accuracy_std": spread}


def _run(result: Result) -> dict[str, Any]:
    split = result.split
    return {
        "seed": result.seed,
        **asdict(result.scores),
        "branches": {name: asdict(scores) for name, scores in result.branch_scores.items()},
        "windows": {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)},
        "history": [asdict(epoch) for epoch in result.history],
        "seconds": result.seconds,
    }


def summarise(results: Sequence[Result], dataset: str) -> dict[str, Any]:
    """Means over the runs at the top level, and each run under `runs`."""
    first = results[0]
    model = first.model
    return {
        "method": model.method.name,
        "dataset": dataset,
        "simulated": model.simulated,
        "protocol": first.split.protocol,
        "train_and_test_share": list(
            dict.fromkeys(what for result in results for what in result.split.shared)
        ),
        **_means([result.scores for result in results]),
        "branches": {name: _means([r.branch_scores[name] for r in results]) for name in first.branch_scores},
        "classes": list(model.classes),
        "channels": list(model.channels),
        "sample_rate": model.sample_rate,
        "settings": msgspec.to_builtins(model.method),
        "device": jax.local_devices()[0].device_kind,
        "runs": [_run(result) for result in results],
    }
