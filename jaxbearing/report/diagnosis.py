"""The page of `jaxbearing diagnose`: each channel's verdict, and the fault lines on its envelope spectrum."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from jaxbearing.diagnosis.stretch import Diagnosis
from jaxbearing.report.findings import REPORT_MARK, bearing_assumed, evidence_table, headline, speeds
from jaxbearing.report.html import data_url, drawing, fill
from jaxbearing.report.table import Table

COLOURS = {"inner": "#d55e00", "outer": "#0072b2", "ball": "#009e73", "cage": "#cc79a7"}
HARMONICS = np.arange(1, 6)


def page(findings: Sequence[tuple[str, str, Diagnosis]]) -> str:
    """The page for (file, channel, diagnosis) triples."""
    with drawing():
        sections = [
            {
                "heading": f"{file}, channel {channel}: {headline(result)}",
                "result": result,
                "speeds": speeds(result),
                "evidence": evidence_table(result),
                "picture": result.evidence and data_url(spectrum_figure(result)),
            }
            for file, channel, result in findings
        ]
    return fill(
        "diagnosis.html",
        title="Bearing diagnosis",
        mark=REPORT_MARK,
        verdicts=Table(["file", "channel", "verdict"], [[*names, headline(r)] for *names, r in findings]),
        bearings=dict.fromkeys(bearing_assumed(result) for *_, result in findings),
        sections=sections,
    )


def spectrum_figure(result: Diagnosis) -> Figure:
    assert result.spectrum is not None
    hz, db = result.spectrum
    right = min(hz[-1], 4.3 * max(family.expected_hz for family in result.evidence.values()))
    hz, db = hz[hz <= right], db[hz <= right].clip(0)
    top = max(25, db.max() + 4)
    # Fixed margins: a layout engine would draw the figure twice.
    figure = Figure(figsize=(10, 3.3))
    axes = figure.add_axes((0.055, 0.14, 0.935, 0.76))
    axes.plot(hz, db, color="#1c2430", linewidth=0.6, zorder=3)
    for fault, family in result.evidence.items():
        at = HARMONICS * (family.hz if family.proven else family.expected_hz)
        is_named = fault in result.faults
        style = {"linewidth": 3, "alpha": 0.45} if is_named else {"linewidth": 0.8, "linestyle": "--"}
        axes.vlines(at, 0, top, color=COLOURS[fault], label=fault, **style)  # type: ignore[arg-type]
        if is_named and (sidebands := [(s.hz, s.db + 1.5) for s in family.lines if s.sideband]):
            axes.plot(*np.transpose(sidebands), "v", color=COLOURS[fault], markersize=5, label="sidebands")
    shaft = (result.measured_rpm or result.rpm) / 60
    if result.impact_order and not result.faults:
        at = HARMONICS * result.impact_order * shaft
        axes.vlines(
            at, 0, top, color="#e69f00", linewidth=3, alpha=0.45, label=f"order {result.impact_order:.2f}"
        )
    for name, step, marker in (("shaft", shaft, "|"), ("mains", result.mains_hz, "x")):
        if step:
            at = np.arange(step, right, step)
            axes.plot(at, 0 * at + top - 1, marker, color="#7b8594", markersize=5, label=f"{name} harmonics")
    axes.set(xlim=(0, right), ylim=(0, top), xlabel="Hz", ylabel="dB over the noise floor")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=8, frameon=False, columnspacing=1)
    return figure
