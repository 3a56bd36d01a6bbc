"""The simulated data and the methods of the stored samples. A change here would make them other runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import jaxbearing as jb
from tests.toy import Toy

SAMPLES = Path(__file__).with_name("0.3.0")
METHOD = Toy(hop=6, recipe=jb.Recipe(epochs=2, learning_rate=0.02, draws=2))
ROWS = {"toy": METHOD, "brief": replace(METHOD, recipe=replace(METHOD.recipe, epochs=1))}
SOURCE = ["--source", str(SAMPLES / "signals"), "--sample-rate", "1000"]


def unseen_methods():
    return [jb.methods.Envelope(), jb.methods.Forest(trees=5)]


def bearings(**_):
    geometry = jb.Geometry(9, 0.3126, 1.537)
    return [
        jb.Recording(
            {"vibration": samples},
            2000,
            faults=("outer",) if name.startswith("outer") else (),
            bearing=name,
            rpm=600,
            geometry=geometry,
            simulated=True,
        )
        for name, samples in np.load(SAMPLES / "bearings.npz").items()
    ]
