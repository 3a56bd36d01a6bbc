"""`jb.cwt` against fCWT, ssqueezepy, PyWavelets and ptwt, at 64 scales from 2 to 128."""

import operator
from collections.abc import Iterator
from functools import partial

import jax.numpy as jnp
import numpy as np

from benchmarks.cases._wavelets import AWKWARD_LENGTH, SCALES, peers
from benchmarks.harness import Workload
from jaxbearing.transforms.cwt import cwt

# signals, samples. The transform of 10,000 windows would take 2.6 GB on each side.
QUICK = [(32, 512), (1, 512)]
FULL = [*QUICK, (1000, 512), (1, 1_000_000), (32, AWKWARD_LENGTH)]


def workloads(quick: bool) -> Iterator[Workload]:
    for signals, samples in QUICK if quick else FULL:
        x = np.random.default_rng(0).standard_normal((signals, samples), np.float32)
        ours = partial(cwt, jnp.asarray(x), SCALES)
        flops = x.size * len(SCALES) * 5 * np.log2(min(samples, 2048))  # one inverse FFT for each scale
        yield Workload(f"{signals} x {samples}", ours, peers(x, goal=2, run=operator.call), signals, flops)
