"""The rule that a fault needs evidence of its own: its line must stand out in the envelope spectrum.

A classifier alone would name a fault whose line its training set hardly shows whenever it saw no other line.
"""

import re
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.data.recording import Recording
from jaxbearing.methods.targets import TARGETS
from jaxbearing.models.output import Output
from jaxbearing.transforms.fault_lines import line_evidence

LINES = (*FAULT_TYPES, "shaft")
SHAFT, OTHER_LINE, OTHER_SHAFT = range(len(FAULT_TYPES), len(FAULT_TYPES) + 3)  # rows of the features
CHANCE_EVIDENCE = 2.9  # Noise alone stays below this.
PLAIN_EVIDENCE = 4.5  # A long window also shows the faint lines of a healthy machine, which stay below this.
FAINT_LINE = 650.0  # the time-bandwidth product at which such a line is as high as the noise floor
SCAN_REACH = (
    1.25  # Other lines are sought from this far below the outer race's to this far above the inner's.
)
SCAN_POINTS, SCAN_TOLERANCE = 24, 0.025
OTHER_SPEEDS = (0.89, 0.935, 1.067, 1.12)  # of the given one, where the shaft's own lines are also sought
CLEAR_LEAD = 0.4  # by which one line's evidence must pass another's to be the better explanation
NEAR_SHAFT_HARMONIC = 0.7  # the further evidence that a line needs if the shaft could have made it
DOUBT_SLOPE = 0.5  # in logits for each unit of missing evidence

UNEXPLAINED = "its strongest lines fit no fault of the model at this speed: check the rpm and the bearing"
NO_EVIDENCE = "it shows no fault line, and the model has no healthy class"

# The words by which a label tells what its class is, where the recording does not list its faults.
LABEL_WORDS = {
    "inner": {"inner", "innerrace", "ir", "irf", "if", "bpfi"},
    "outer": {"outer", "outerrace", "or", "orf", "of", "bpfo"},
    "ball": {"ball", "balls", "roller", "rolling", "bf", "bsf"},
    "cage": {"cage", "retainer", "ftf"},
}
HEALTHY_WORDS = {"healthy", "health", "normal", "good", "ok", "baseline", "new", "undamaged", "n", "nc"}

ClassFaults = tuple[tuple[str, ...] | None, ...]  # for each class: () if healthy, and None if not known


def class_faults(target: str, recordings: Sequence[Recording]) -> ClassFaults:
    classes = TARGETS[target].classes(recordings)
    if target == "faults":
        return tuple((name,) for name in classes)
    found = {name: {_faults_of(each) for each in recordings if each.label == name} for name in classes}
    return tuple(own.pop() if len(own) == 1 else None for own in found.values())


def _faults_of(recording: Recording) -> tuple[str, ...] | None:
    if recording.faults is not None:
        return tuple(recording.faults) if set(recording.faults) <= set(FAULT_TYPES) else None
    label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(recording.label)).casefold()
    label = re.sub(r"\b(no|without)[\W_]*(fault|defect|damage)s?", "healthy", label)
    label = re.sub(r"^b(?=\d{3})", "ball", label)  # CWRU's B007; a plain B may be the second of any classes
    words = re.findall(r"[^\W\d_]+", re.sub(r"(ball|roll\w+?)[\W_]*bearing", " ", label))
    # An abbreviation counts only as the whole name, since "of" or "if" may be anything in a longer one.
    meant = {word for word in words if len(word) > 2 or len(words) == 1 or word in ("ir", "ok")}
    if faults := tuple(fault for fault, names in LABEL_WORDS.items() if names & meant):
        return faults
    return () if HEALTHY_WORDS & meant and not {"not", "non"} & meant else None


def evidence_features(x: Array, rate: Array, band: Array, lines: Array, tolerance: float) -> Array:
    """`[batch, row, 2]`: the evidence for each of `LINES` and for the best rivals, and its threshold."""
    inner, outer, shaft = lines[:, :1], lines[:, 1:2], lines[:, SHAFT:]
    lowest, highest = outer / SCAN_REACH, inner * SCAN_REACH
    scanned = lowest * (highest / lowest) ** np.linspace(0, 1, SCAN_POINTS, dtype=x.dtype)[None]
    scanned = jnp.hstack([scanned, shaft * np.array([OTHER_SPEEDS], x.dtype)])
    own = line_evidence(x, rate, band, lines, tolerance=tolerance)
    found = line_evidence(x, rate, band, scanned, tolerance=SCAN_TOLERANCE)
    rivals = [part.max(axis=1, keepdims=True) for part in jnp.split(found, [SCAN_POINTS], axis=1)]

    time_bandwidth = (band[:, 1:] - band[:, :1]) * x.shape[-1] / rate[:, None]
    threshold = jnp.clip(2 * jnp.log1p(time_bandwidth / FAINT_LINE), CHANCE_EVIDENCE, PLAIN_EVIDENCE)
    orders = lines / shaft
    is_near_shaft = jnp.abs(orders - jnp.rint(orders)) < tolerance * orders
    thresholds = [threshold + NEAR_SHAFT_HARMONIC * is_near_shaft, threshold, threshold]
    return jnp.stack([jnp.hstack([own, *rivals]), jnp.hstack(thresholds)], axis=-1)


def with_evidence(output: Output, features: Array, faults: ClassFaults, target: str) -> Output:
    """Hold each class that lacks evidence below the best class that has it, or below even odds."""
    evidence, thresholds = features[..., 0], features[..., 1]
    clear = jnp.where(evidence > thresholds, evidence, 0)
    best = jnp.maximum(clear[:, :SHAFT].max(axis=1), clear[:, OTHER_LINE])[:, None]
    is_off_speed = (clear[:, OTHER_SHAFT] > evidence[:, SHAFT] + CLEAR_LEAD)[:, None]

    evidence, thresholds = evidence[:, : len(LINES)], thresholds[:, : len(LINES)]
    evidence = jnp.where(is_off_speed, 0, evidence)  # At another speed, no line is where it was sought.
    own_lines = np.array([[own is None or line in own for line in LINES] for own in faults])
    best_known = jnp.where(own_lines.any(axis=0, keepdims=True), evidence, 0).max(axis=1, keepdims=True)
    is_unexplained = is_off_speed | (best > best_known + CLEAR_LEAD)

    # Where faults may come together, a weaker one need not rival a stronger one that the model knows.
    must_rival = is_unexplained | (target == "class")
    needed = jnp.where(must_rival, jnp.maximum(thresholds, best - CLEAR_LEAD), thresholds)
    margins = jnp.where(own_lines[None], (evidence - needed)[:, None], -jnp.inf).max(axis=-1)
    # Where no class is known to be the healthy one, any class of unknown kind may be.
    needs_none = np.array([own == () or (own is None and () not in faults) for own in faults])
    is_supported = (margins >= 0) | needs_none[None]

    unfamiliar, ceiling = {UNEXPLAINED: is_unexplained[:, 0]}, jnp.zeros_like(best)
    if target == "class":
        lowest = output.logits.min(axis=1, keepdims=True)
        ceiling = jnp.where(is_supported, output.logits, lowest).max(axis=1, keepdims=True)
        unfamiliar[NO_EVIDENCE] = ~is_supported.any(axis=1) & ~is_unexplained[:, 0]
    capped = jnp.minimum(output.logits, ceiling + DOUBT_SLOPE * jnp.where(is_supported, 0, margins))
    return output._replace(logits=jnp.where(is_supported, output.logits, capped), unfamiliar=unfamiliar)
