"""Runs, boiled down to what `metrics.json` holds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import jax
import msgspec
import numpy as np

from jaxbearing.data.windows import Windows
from jaxbearing.evaluation.holdout import Result
from jaxbearing.evaluation.shortcuts import shortcuts
from jaxbearing.evaluation.stress import SensorFailure, Stress, stressed
from jaxbearing.training.targets import TARGETS

HEADLINE = ("accuracy", "precision", "recall", "f1", "macro_auroc")
Record = dict[str, Any]


def record(result: Result, stresses: Sequence[Stress] = ()) -> Record:
    """One run as plain values: the `setting` that its repeats share, and its own scores under `run`."""
    split, model = result.split, result.model
    method, first = model.method, split.train.sources[0]

    def right(logits: Any) -> np.ndarray:
        return np.all(TARGETS[method.target].decide(logits) == result.truth, axis=1)

    run = {
        "seed": result.seed,
        **asdict(result.scores),
        "branches": {name: asdict(scores) for name, scores in result.branch_scores.items()},
        "train_and_test_share": split.shared,
        "shortcuts": shortcuts(split),
        "windows": {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)},
        "history": [asdict(epoch) for epoch in result.history],
        "seconds": result.seconds,
    }
    if split.protocol == "condition":
        run["trained_on"] = first.condition
        run["tested_on"] = _by_condition(split.test, right(result.output.logits))
    if stresses:
        run["stressed"] = {
            stress.name: float(right(model.score(stressed(split.test, stress, result.seed)).logits).mean())
            for stress in stresses
            if not isinstance(stress, SensorFailure) or stress.channel in first.channels
        }
    setting = {
        "method": method.name,
        "simulated": any(recording.simulated for recording in split.train.recordings),
        "protocol": split.protocol,
        "classes": list(model.classes),
        "channels": list(first.channels),
        "sample_rate": first.sample_rate,
        "settings": msgspec.to_builtins(method),
        "device": jax.local_devices()[0].device_kind,
    }
    return {"setting": setting, "run": run}


def _by_condition(test: Windows, right: np.ndarray) -> dict[str, float]:
    conditions = np.array([recording.condition for recording in test.sources])
    return {name: float(right[conditions == name].mean()) for name in dict.fromkeys(conditions.tolist())}


def _over_seeds(runs: Sequence[Record], value: Callable[[Record], float]) -> tuple[float, float | None]:
    """The mean, and the standard deviation between seeds. A seed may have a run for each condition."""
    values = defaultdict(list)
    for run in runs:
        values[run["seed"]].append(value(run))
    means = [np.mean(each) for each in values.values()]
    return float(np.mean(means)), float(np.std(means, ddof=1)) if len(means) > 1 else None


def _means(runs: Sequence[Record], part: Callable[[Record], Record]) -> Record:
    means = {name: float(np.mean([part(run)[name] for run in runs])) for name in HEADLINE}
    return {**means, "accuracy_std": _over_seeds(runs, lambda run: part(run)["accuracy"])[1]}


def _accuracies(runs: Sequence[Record], key: str) -> dict[str, Record]:
    def of(name: str) -> Record:
        mean, spread = _over_seeds(runs, lambda run: run[key][name])
        return {"accuracy": mean, "accuracy_std": spread}

    return {name: of(name) for name in runs[0].get(key, ())}


def summarise(records: Sequence[Record], dataset: str | None = None) -> Record:
    """Means over the runs at the top level, and each run under `runs`."""
    runs = [each["run"] for each in records]

    def branch(name: str) -> Record:
        return _means(runs, lambda run: run["branches"][name])

    taught = dict.fromkeys(run["trained_on"] for run in runs if "trained_on" in run)
    return {
        **({"dataset": dataset} if dataset else {}),
        **records[0]["setting"],
        "train_and_test_share": list(dict.fromkeys(x for run in runs for x in run["train_and_test_share"])),
        **_means(runs, lambda run: run),
        "branches": {name: branch(name) for name in runs[0]["branches"]},
        "stressed": _accuracies(runs, "stressed"),
        "conditions": {
            name: _accuracies([run for run in runs if run["trained_on"] == name], "tested_on")
            for name in taught
        },
        "runs": runs,
        **({"view": records[0]["view"]} if "view" in records[0] else {}),
    }
