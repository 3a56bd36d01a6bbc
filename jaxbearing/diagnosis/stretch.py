"""The verdict on one stretch of one channel."""

from dataclasses import dataclass, field, replace

import numpy as np

from jaxbearing.bearings import FAULT_TYPES, FaultOrders, Geometry
from jaxbearing.diagnosis import drift, reasons
from jaxbearing.diagnosis.explanations import Scene
from jaxbearing.diagnosis.findings import DEEP, Family, Finding, ball_hump, family_of, findings_in
from jaxbearing.diagnosis.logger import Logger
from jaxbearing.diagnosis.machine import Machine, mains_in, speeds_in
from jaxbearing.diagnosis.rhythms import Search
from jaxbearing.diagnosis.spectra import Spectra, demodulate, spectra_of

TURNS_FOR_NONE = 20  # eight turns of the cage
# Strong impacts leave lines at many sums and differences of their rate and the shaft's. So a further rhythm
# counts only if it has this share of their depth.
BESIDE = 1 / 3
DILUTED = 0.7 * DEEP  # for a second fault, whose depth is measured against a level that the first has raised


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What one channel shows.

    Attributes:
        verdict: `inner`, `outer`, `ball`, `cage`, `none` or `inconclusive`. `none` is no proof of health.
        reason: The verdict's grounds, in words.
        geometry: As given, or None where only the fault orders were.
        rpm: As given, or the tachometer's mean.
        measured_rpm: The mean speed by the signal or the tachometer, or None where neither shows it.
        mains_hz: Likewise.
        evidence: The best match for each fault type. Empty where the channel could not be analysed.
        seconds: The start and end of the stretch that the evidence is from.
        spectrum: Rows of Hz and of dB over the noise floor: the envelope spectrum that the reason is about.
        band: The frequencies that it was demodulated from.
        orders: The bearing's fault orders.
        faults: Every part that is found damaged, with the verdict's first.
        rivals: Other explanations that come close: parts, `shaft`, `mains`, `logger` or `stray`.
        impact_order: How many times a turn the rhythm that the reason is about strikes, or None.
        rpm_range: The lowest and highest speed, where a varying speed was followed. All frequencies are then
            those at the mean speed.
        tachometer: Whether a tachometer gave the speed.
    """

    verdict: str
    reason: str
    geometry: Geometry | None
    rpm: float
    measured_rpm: float | None = None
    mains_hz: float | None = None
    evidence: dict[str, Family] = field(default_factory=dict)
    seconds: tuple[float, float] | None = None
    spectrum: np.ndarray | None = field(default=None, repr=False)
    band: tuple[float, ...] | None = None
    orders: FaultOrders | None = None
    faults: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()
    impact_order: float | None = None
    rpm_range: tuple[float, float] | None = None
    tachometer: bool = False


def unjudged(reason: str, machine: Machine) -> Diagnosis:
    return Diagnosis("inconclusive", reason, machine.geometry, machine.rpm, orders=machine.orders)


def judge(
    x: np.ndarray, sample_rate: float, start: float, machine: Machine, turns: np.ndarray | None = None
) -> Diagnosis:
    """Judge the samples from `start` seconds. `turns` is a tachometer's angle at even times, start to end."""
    duration, has_tachometer = len(x) / sample_rate, turns is not None
    highest = machine.shaft if turns is None else np.diff(turns).max() * (len(turns) - 1) / duration
    envelopes = demodulate(x, sample_rate, shaft=highest, fastest=max(machine.orders) * highest)
    if turns is None:
        spectra, turns = drift.follow(envelopes, machine.shaft)
    else:
        times = np.linspace(0, duration, len(turns))
        turns = np.interp(times * envelopes.duration / duration, times, turns)  # over the part that was kept
        machine = replace(machine, rpm=60 * float(turns[-1] - turns[0]) / envelopes.duration)
        spectra = spectra_of(envelopes.in_angle(turns), machine.shaft)

    result = _judge_spectra(spectra, machine, Logger(x, sample_rate), has_tachometer)
    shows_nothing = result.verdict == "none" and not (result.measured_rpm or result.impact_order)
    if result.verdict == "none" and duration * machine.shaft < TURNS_FOR_NONE:
        result = replace(result, verdict="inconclusive", reason=too_short(duration, machine.shaft))
    elif shows_nothing and drift.has_passing_lines(envelopes, machine.shaft):
        result = replace(result, verdict="inconclusive", reason=reasons.UNSTEADY)
    if turns is not None:
        rpm = np.diff(turns) / np.diff(turns).mean() * (result.measured_rpm or machine.rpm)
        result = replace(result, rpm_range=(float(rpm.min()), float(rpm.max())))
    return replace(result, seconds=(start, start + duration), tachometer=has_tachometer)


def too_short(duration: float, shaft: float) -> str:
    return (
        f"The record is too short: {duration:.3g} s hold {duration * shaft:.3g} turns of the shaft. "
        f"Record at least {TURNS_FOR_NONE / shaft:.3g} s, and better {10 * TURNS_FOR_NONE / shaft:.3g} s."
    )


def _judge_spectra(spectra: Spectra, machine: Machine, logger: Logger, has_tachometer: bool) -> Diagnosis:
    speeds = speeds_in(spectra, machine.shaft, is_exact=has_tachometer)
    scene = Scene(Search(spectra), machine, speeds, logger)
    findings = findings_in(scene)
    if scene.best_speed and (hump := ball_hump(scene, scene.best_speed, findings)):
        findings.insert(0, hump)
    verdict, about = _decide(findings)
    speed = about[0].best.speed if verdict in FAULT_TYPES else scene.best_speed
    if verdict == "inconclusive" and not about[0].best.is_near:
        speed = None
    shaft = speed.hz if speed else machine.shaft
    evidence = {fault: family_of(fault, scene, about + findings, shaft, bool(speed)) for fault in FAULT_TYPES}
    view = about[0].rhythm.view if about else max(evidence.values(), key=lambda family: family.db).view
    decibels = 10 * np.log10(np.maximum(spectra.envelopes[view], 1e-3))
    return Diagnosis(
        verdict,
        reasons.for_verdict(verdict, about, evidence, machine),
        machine.geometry,
        machine.rpm,
        60 * speed.hz if speed else None,
        mains_in(spectra, speed),
        evidence,
        spectrum=np.array([spectra.hz, decibels], np.float32),
        band=tuple(spectra.bands[view].tolist()),
        orders=machine.orders,
        faults=tuple(each.best.cause for each in about if verdict in FAULT_TYPES),
        rivals=tuple(rival.cause for each in about[:1] for rival in each.rivals),
        impact_order=about[0].rhythm.hz / shaft if about else None,
    )


def _decide(findings: list[Finding]) -> tuple[str, list[Finding]]:
    """The verdict, and the findings that it is about."""
    strong = [each for each in findings if each.is_strong]
    least = BESIDE * max((each.rhythm.depth for each in strong if _is_harmless(each)), default=0)
    suspect = [
        each for each in strong if each.is_fault or (not _is_harmless(each) and each.rhythm.depth >= least)
    ]
    if not suspect:
        return "none", [each for each in findings if each.is_impacts and each.rhythm.depth >= DEEP][:1]
    first = suspect[0]
    # Where the strongest impacts point to another speed, no part that fits the given speed can be trusted.
    further = [each for each in findings if first.best.is_near and _stands_beside(each, first)]
    faults: dict[str, Finding] = {}
    for each in [first, *further] if first.is_fault else further:
        faults.setdefault(each.best.cause, each)
    return (next(iter(faults)), [*faults.values()]) if faults else ("inconclusive", [first])


def _stands_beside(finding: Finding, first: Finding) -> bool:
    """Whether a finding is a fault of its own, beside the strongest rhythm."""
    # A race's or a ball's defect often modulates at the cage's rate too.
    if not finding.is_a_part or finding.best.cause == "cage":
        return False
    is_own = finding.rhythm.depth >= BESIDE * first.rhythm.depth or first.best.cause == "logger"
    if first.is_fault and not first.smeared:
        return is_own and (finding.is_strong or finding.rhythm.depth >= DILUTED)
    return is_own and finding.is_strong and finding.best.speed is not None


def _is_harmless(finding: Finding) -> bool:
    """Whether the shaft or the mains surely causes it, at a frequency where it hides no fault."""
    # The shaft's harmonic is only as sure as the speed, so there a part at another speed counts too.
    parts = [rival for rival in finding.rivals if rival.cause in FAULT_TYPES]
    hides_fault = any(rival.is_near or finding.best.cause == "shaft" for rival in parts)
    return finding.best.is_sure and finding.best.is_near and not hides_fault
