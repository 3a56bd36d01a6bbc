"""A verdict's grounds, in words."""

from jaxbearing.bearings import FAULT_TYPES
from jaxbearing.diagnosis.explanations import LEAD, SLIP, Explanation
from jaxbearing.diagnosis.findings import DEEP, Family, Finding
from jaxbearing.diagnosis.machine import Machine

PARTS = {"inner": "inner race", "outer": "outer race", "ball": "ball", "cage": "cage"}
UNSTEADY = (
    "Lines show for a few turns at a time, but at no steady frequency. If the speed varies by over 10%, "
    "record a tachometer too, and name it with --tach."
)
NOTHING = "No fault frequency stands out, which is no proof of health."


def for_verdict(verdict: str, about: list[Finding], evidence: dict[str, Family], machine: Machine) -> str:
    if verdict == "inconclusive":
        return _doubt(about[0], machine)
    if verdict != "none":
        named = {"cage", *(each.best.cause for each in about)}
        fainter = [
            f" Fainter lines at the {PARTS[fault]} frequency ({family.depth:.0%}) may be a further fault."
            for fault, family in evidence.items()
            if fault not in named and family.proven and family.depth >= DEEP / 2 and not about[0].smeared
        ]
        return " There is a second fault. ".join(map(_fault, about)) + "".join(fainter)
    if about:
        return (
            f"{NOTHING} {_rhythm(about[0], machine)}. The likely cause is {_cause(about[0].best, about[0])}."
        )
    faint = max(
        (each for each in evidence.values() if each.proven), key=lambda each: each.depth, default=None
    )
    if faint is None:
        return NOTHING
    return f"{NOTHING} The {PARTS[faint.fault]} lines ({faint.depth:.0%}) are like those of sound bearings."


def _fault(finding: Finding) -> str:
    rhythm, part = finding.rhythm, PARTS[finding.best.cause]
    subject, verb = ("A hump near", "modulates") if finding.smeared else ("Lines at", "modulate")
    text = f"{subject} the {part} frequency ({rhythm.hz:.1f} Hz) {verb} the signal by {rhythm.depth:.0%}."
    if finding.rivals:
        text += f" A less likely cause is {' or '.join(_cause(each, finding) for each in finding.rivals)}."
    return text


def _doubt(finding: Finding, machine: Machine) -> str:
    best, seen = finding.best, _rhythm(finding, machine)
    ties = [rival for rival in finding.rivals if best.score - rival.score < LEAD]
    if best.cause == "logger":
        return f"{seen}. The cause is {_cause(best, finding)}: check the recording."
    if not best.is_near:
        return f"{seen}. The best explanation is {_cause(best, finding)}. Check the speed that was given."
    if best.cause == "cage" and not finding.is_impacts:
        return f"{seen}. That is the cage's rate, at which a damaged ball swells as well as a damaged cage."
    if best.cause in FAULT_TYPES and not ties:
        return f"{seen}. That fits {_cause(best, finding)}, but impacts would have more harmonics."
    if best.cause == "stray" and not ties:
        for fault, order in machine.orders._asdict().items():
            low, high = SLIP[fault]
            if low <= finding.rhythm.hz / (order * best.shaft) <= high:
                return f"{seen}. That is the {PARTS[fault]} frequency, but nothing else confirms it."
        return f"{seen}. That fits no part of this bearing. Check the speed, the bearing and its neighbours."
    causes = [best, *(ties or finding.rivals)]
    return f"{seen}. The cause may be {' or '.join(_cause(each, finding) for each in causes)}."


def _rhythm(finding: Finding, machine: Machine) -> str:
    rhythm = finding.rhythm
    subject, verb = ("Impacts", "modulate") if finding.is_impacts else ("A swell", "modulates")
    speed = finding.best.speed
    order = rhythm.hz / (speed.hz if speed and speed.is_near else machine.shaft)
    return f"{subject} at order {order:.2f} ({rhythm.hz:.1f} Hz) {verb} the signal by {rhythm.depth:.0%}"


def _cause(explanation: Explanation, finding: Finding) -> str:
    harmonic = round(finding.rhythm.hz / explanation.shaft)
    names = {cause: f"the {part}" for cause, part in PARTS.items()} | {
        "shaft": f"harmonic {harmonic} of the shaft" if harmonic > 1 else "the shaft",
        "mains": "the mains",
        "logger": "the logger's dropouts",
        "stray": "another shaft or bearing",
    }
    speed = "" if explanation.is_near else f", with the shaft at {60 * explanation.shaft:.0f} rpm"
    return names[explanation.cause] + speed
