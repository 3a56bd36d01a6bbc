"""A method of a user's own, small enough to train in a second, and data that it can learn."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import nnx

import jaxbearing as jb


class ToyNetwork(nnx.Module):
    def __init__(self, inputs, classes, rngs):
        self.norm = nnx.BatchNorm(inputs, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(inputs, classes, rngs=rngs)

    def __call__(self, features):
        embedding = self.norm(features["spectrum"])
        return jb.Output(self.head(self.dropout(embedding)), embedding)


@dataclass(frozen=True, kw_only=True)
class Toy(jb.Method):
    window: int = 32
    hop: int = 32
    recipe: jb.Recipe = jb.Recipe(epochs=4, learning_rate=0.1)

    def features(self, windows, context):
        return {"spectrum": jnp.abs(jnp.fft.rfft(windows[:, 0]))}

    def network(self, shapes, classes, rngs):
        return ToyNetwork(shapes["spectrum"][-1], classes, rngs)


def tones(labels=("inner", "outer", "ball"), length=3300, sample_rate=1000.0, seed=0):
    """One simulated noisy tone per label, at 125, 250, ... Hz."""
    rng, time = np.random.default_rng(seed), np.arange(length) / sample_rate
    return [
        jb.Recording(
            {"x": np.sin(2 * np.pi * 125 * k * time) + rng.normal(0, 0.3, length)},
            sample_rate,
            label=label,
            faults=(label,),
            source=f"tone {k}",
            simulated=True,
        )
        for k, label in enumerate(labels, start=1)
    ]
