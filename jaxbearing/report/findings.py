"""The words and the table that the terminal and the page both show of a diagnosis."""

from jaxbearing.bearings import describe_geometry, describe_orders
from jaxbearing.diagnosis.stretch import Diagnosis
from jaxbearing.report.table import Table

REPORT_MARK = "<!-- jaxbearing diagnose -->"  # tells a page that may be written over


def headline(result: Diagnosis) -> str:
    """The verdict, with any further faults."""
    return " and ".join(result.faults) or result.verdict


def bearing_assumed(result: Diagnosis) -> str:
    assert result.orders
    return describe_geometry(result.geometry) if result.geometry else describe_orders(result.orders)


def speeds(result: Diagnosis) -> str:
    given = f"{result.rpm:g} rpm given"
    if result.tachometer:
        shaft = f"{result.rpm:.1f} rpm by the tachometer"
    elif result.measured_rpm:
        shaft = f"{result.measured_rpm:.1f} rpm in the signal, {given}"
    else:
        shaft = f"{given}; the signal does not confirm that it turns at this speed"
    if result.rpm_range:
        shaft += ". It varies from {:.0f} to {:.0f} rpm, and frequencies are for the mean".format(
            *result.rpm_range
        )
    return f"Shaft: {shaft}. Mains: {f'{result.mains_hz:.2f} Hz' if result.mains_hz else 'not seen'}."


def evidence_table(result: Diagnosis) -> Table:
    """A family that chance could have made gets no figures."""
    rows = []
    for fault, family in result.evidence.items():
        harmonics = " ".join(str(line.harmonic) for line in family.lines if not line.sideband)
        found = [
            f"{family.hz:.2f}",
            "hump" if family.smeared else harmonics,
            str(family.sidebands),
            f"{family.db:.0f}",
            f"{family.depth:.0%}",
        ]
        rows.append([fault, f"{family.expected_hz:.2f}", *(found if family.proven else ["-"] * len(found))])
    return Table(
        ["fault", "expected Hz", "found Hz", "harmonics", "sidebands", "dB over floor", "depth"], rows
    )
