"""An experiment as its command runs it, and the same work in PyTorch with the fastest kernels.

The peer computes the features, trains and scores. It gets its imports, the simulated windows, their
augmentation and scaling, the first weights and the report for nothing, so each ratio is a lower bound.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

import jaxbearing as jb
from benchmarks.harness import Call, torch_device
from benchmarks.training import torch_stepper
from jaxbearing.evaluation.holdout import divide
from jaxbearing.inference.batching import batches, scaled_samples
from jaxbearing.methods.targets import TARGETS, truth_of
from jaxbearing.training.feed import epoch_picks
from jaxbearing.training.loop import learning_rates, new_network
from jaxbearing.training.parallel import choose_devices
from jaxbearing.training.preparation import prepare
from jaxbearing.training.table import FeatureTable

TOLERANCE = 0.05  # of the accuracy, which varies as much with the seed


def run_command(module: str, cache: str, *options: str) -> float:
    """Return the accuracy. `cache` is the folder for the compilation cache."""
    environment = os.environ | {"XDG_CACHE_HOME": cache}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", f"experiments.{module}", "--out", out, *options]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return json.loads(Path(out, "metrics.json").read_text())["accuracy"]


def with_torch(method: jb.Method, seed: int = 0) -> Call:
    import torch

    from benchmarks.cases._torch_features import standardised
    from benchmarks.twins import twin

    recordings, recipe, target = jb.load_dataset("simulated"), method.recipe, TARGETS["class"]
    sets = divide(method, *prepare(method, recordings, None), seed=seed)
    table, classes = (
        FeatureTable.for_training(method, sets.train, seed, choose_devices(1)),
        target.classes(recordings),
    )
    parts = (sets.train, sets.validation, sets.test)
    train, *held_out = (scaled_samples(windows, table.channel_rms) for windows in parts)
    labels = [truth_of(target, windows.sources, classes).argmax(axis=1) for windows in parts]
    draws = range(1, table.copies)
    drawn = np.concatenate([train, *(jax.jit(method.augment)(train, jax.random.key(draw)) for draw in draws)])
    features_of, device = standardised(method, table.scaling()), torch_device()
    module = twin(new_network(method, tuple(table.shapes.items()), len(classes), jax.random.key(seed))).to(
        device
    )
    step, optimizer = torch_stepper(module, module, "float32")

    @torch.no_grad()
    def accuracy(features: dict, truth: np.ndarray) -> float:
        module.eval()
        logits = [module({n: x[rows] for n, x in features.items()})[0] for rows in batches(len(truth))]
        module.train()
        return float(np.mean(torch.cat(logits).argmax(dim=1).cpu().numpy() == truth))

    def call() -> float:
        features, validation, test = map(features_of, (drawn, *held_out))
        picks = [
            epoch_picks(len(train), len(draws) + 1, recipe.batch_size, seed, e) for e in range(recipe.epochs)
        ]
        rates = iter(learning_rates(recipe, recipe.epochs * picks[0].shape[1]).tolist())
        for epoch in picks:
            for windows, draw in zip(*epoch, strict=True):
                optimizer.param_groups[0]["lr"] = next(rates)
                batch = {name: values[windows + draw * len(train)] for name, values in features.items()}
                step(batch, torch.from_numpy(labels[0][windows]).to(device))
            accuracy(validation, labels[1])
        return accuracy(test, labels[2])

    return call
