"""The verdict on one stretch of one channel."""

import math
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from jaxbearing.bearings import FAULT_TYPES, Geometry
from jaxbearing.diagnosis.families import DEEP, Family, Search
from jaxbearing.diagnosis.machine import LOBE, MAINS_ERROR, MAINS_HZ, RPM_ERROR, measure
from jaxbearing.diagnosis.spectra import spectra_of

TURNS_FOR_NONE = 20  # eight turns of the cage
UNSTEADY = 0.005  # how much a speed that is called steady may still vary
PARTS = {"inner": "inner race", "outer": "outer race", "ball": "ball", "cage": "cage"}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What one channel shows.

    Attributes:
        verdict: `inner`, `outer`, `ball`, `cage`, `none` or `inconclusive`. `none` is no proof of health.
        reason: One sentence.
        rpm: As given.
        measured_rpm: From the signal, or None where it does not show the shaft.
        mains_hz: Likewise.
        evidence: The best match for each fault type. Empty where the channel could not be analysed.
        seconds: The start and end of the stretch that the evidence is from.
        spectrum: Rows of Hz and of dB over the noise floor: the envelope spectrum that the reason is about.
        band: The frequencies that it was demodulated from.
    """

    verdict: str
    reason: str
    geometry: Geometry
    rpm: float
    measured_rpm: float | None = None
    mains_hz: float | None = None
    evidence: dict[str, Family] = field(default_factory=dict)
    seconds: tuple[float, float] | None = None
    spectrum: np.ndarray | None = field(default=None, repr=False)
    band: tuple[float, ...] | None = None


def judge(x: np.ndarray, sample_rate: float, start: float, rpm: float, geometry: Geometry) -> Diagnosis:
    orders, shaft = geometry.orders, rpm / 60
    spectra = spectra_of(x, sample_rate, shaft=shaft, fastest=max(orders) * shaft)
    machine = measure(spectra, shaft, orders)
    search = Search(spectra, machine, orders)
    evidence = {fault: search.family(fault) for fault in FAULT_TYPES}
    if not evidence["ball"].strong and (hump := search.hump()) and hump.strong:
        evidence["ball"] = hump
    verdict, reason, family = _decide(search, evidence)
    duration = len(x) / sample_rate
    if verdict == "none" and duration * shaft < TURNS_FOR_NONE:
        verdict, reason = "inconclusive", too_short(duration, shaft)
    decibels = 10 * np.log10(np.maximum(spectra.envelopes[family.view], 1e-3))
    return Diagnosis(
        verdict,
        reason,
        geometry,
        rpm,
        60 * machine.shaft if machine.measured else None,
        machine.mains,
        evidence,
        (start, start + duration),
        np.array([spectra.hz, decibels], np.float32),
        family.band,
    )


def too_short(duration: float, shaft: float) -> str:
    return (
        f"The record is too short: {duration:.3g} s hold {duration * shaft:.3g} turns of the shaft. "
        f"Record at least {TURNS_FOR_NONE / shaft:.3g} s, and better {10 * TURNS_FOR_NONE / shaft:.3g} s."
    )


def _decide(search: Search, evidence: dict[str, Family]) -> tuple[str, str, Family]:
    """The verdict, the reason, and the family that they are about."""
    by_score = sorted(evidence.values(), key=attrgetter("score"), reverse=True)
    ball, cage = evidence["ball"], evidence["cage"]
    # A race's or a ball's defect often modulates at the cage's rate too, so the cage comes last.
    strong = [family for family in by_score if family.strong and family is not cage]
    if not strong and (hidden := _hidden(search)):
        return (
            "inconclusive",
            f"{_seen(hidden)}, but that cannot be told from {_mask(search, hidden)}.",
            hidden,
        )
    if strong or cage.strong:
        best, *others = strong or [cage]
        if rival := _rival(search, best, others):
            return "inconclusive", f"{_seen(best)}, but that cannot be told from {rival}.", best
        if ball.smeared and best is not ball and best.depth < 2 * ball.depth:
            return "inconclusive", f"{_seen(best)}, and a hump at the ball frequency about as much.", best
        if best is cage and not cage.sharp:
            return "inconclusive", f"{_seen(cage)}. A damaged ball does that as well as a damaged cage.", cage
        return best.fault, f"{_seen(best)}.", best
    for family in by_score:
        is_lone = family.depth >= DEEP and [line.harmonic for line in family.lines] == [1]
        if (family.proven or is_lone) and family.loud:
            lack = f"a fault needs {DEEP:.0%}" if family.proven else "a fault needs a second line"
            return "inconclusive", f"{_seen(family)}; {lack}.", family
    faint = [family for family in by_score if family.proven]
    reason = "No fault frequency stands out, which is no proof of health."
    if faint:
        reason += (
            f" The {PARTS[faint[0].fault]} lines are as faint ({faint[0].depth:.0%}) as in sound bearings."
        )
    return "none", reason, (faint or by_score)[0]


def _seen(family: Family) -> str:
    what = "A hump near" if family.smeared else "Lines at"
    return (
        f"{what} the {PARTS[family.fault]} frequency ({family.hz:.1f} Hz) "
        f"modulate{'s' * family.smeared} the signal by {family.depth:.0%}"
    )


def _rival(search: Search, family: Family, others: list[Family]) -> str | None:
    """What else the lines may be."""
    machine, hz = search.machine, family.hz
    blur = LOBE * search.spectra.bin / max(line.harmonic for line in family.lines)
    whole = max(1, round(hz / machine.shaft))
    if not machine.measured and abs(hz / whole - machine.shaft) <= RPM_ERROR * machine.shaft:
        return f"harmonic {whole} of the shaft, whose exact speed the signal does not show"
    # A ball's sidebands follow the cage, and tell it from the shaft. An inner race's follow the shaft.
    has_own_sidebands = family.fault == "ball" and family.sidebands >= 2
    offset = abs(hz - whole * machine.shaft)
    lacks_sidebands = family.fault in ("inner", "ball") and not family.sidebands and not family.smeared
    if (offset <= UNSTEADY * hz and not has_own_sidebands) or (
        offset <= min(RPM_ERROR * hz, 3 * LOBE * search.spectra.bin) and lacks_sidebands
    ):
        return f"harmonic {whole} of the shaft"
    if machine.mains and not machine.measured and not family.loud:
        return "electrical noise, since the signal shows the mains and no turning shaft"
    if machine.mains is None:
        for line in np.outer(MAINS_HZ, [1, 2, 3, 6]).ravel():  # as motors, rectifiers and drives make them
            if abs(hz - line) <= MAINS_ERROR / 2 * line + blur:
                return f"mains hum at {line:g} Hz"
    for other in others:
        if abs(other.hz - hz) <= blur and family.sidebands < other.sidebands + 2:
            return f"the {PARTS[other.fault]} frequency, which is nearly the same"
    return None


def _hidden(search: Search) -> Family | None:
    """A strong family that the mask has covered."""
    machine = search.machine
    unmasked = replace(search, machine=replace(machine, masked=np.zeros_like(machine.masked)))
    families = [unmasked.family(fault) for fault in FAULT_TYPES if fault != "cage"]
    return max((family for family in families if family.strong), key=attrgetter("score"), default=None)


def _mask(search: Search, family: Family) -> str:
    """Whose harmonic lies nearest to a hidden family."""
    bases = {"the shaft": search.machine.measured and search.machine.shaft, "the mains": search.machine.mains}
    distances = {name: abs(math.remainder(family.hz, hz)) for name, hz in bases.items() if hz}
    return f"a harmonic of {min(distances, key=distances.__getitem__)}"
