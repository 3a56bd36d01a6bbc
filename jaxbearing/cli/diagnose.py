"""`jaxbearing diagnose`: a verdict from the bearing's physics, with no training."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxbearing.bearings import describe_geometry
from jaxbearing.cli.errors import for_each_file
from jaxbearing.cli.options import channel_option, files_argument
from jaxbearing.cli.parsing import option
from jaxbearing.cli.physics import PhysicsOptions
from jaxbearing.cli.reading import ReadOptions
from jaxbearing.diagnosis.stretch import Diagnosis
from jaxbearing.diagnosis.verdict import diagnose
from jaxbearing.errors import ArgumentError, printable
from jaxbearing.files import replace_whole
from jaxbearing.report.findings import REPORT_MARK, evidence_table, speeds


@dataclass(frozen=True, kw_only=True)
class Diagnose(ReadOptions, PhysicsOptions):
    """Look for a bearing's fault frequencies in vibration files. It needs no training."""

    files: Sequence[Path] = files_argument()
    report: Path | None = option(
        "An HTML page to write, with the fault lines drawn on the envelope spectra.",
        type=Path,
        metavar="FILE",
    )
    json: bool = option("Print one JSON object per channel.", False, action="store_true")
    channel: Sequence[str] = channel_option("Judge only this channel. Repeat it for several.")

    def run(self) -> None:
        if self.chosen_geometry() is None:
            raise ArgumentError(
                "name the bearing: --bearing 6205, or --geometry BALLS BALL_DIAMETER PITCH_DIAMETER ANGLE"
            )
        if self.report:
            check_replaceable(self.report)
        reported: list[tuple[str, str, Diagnosis]] = []

        def judge(path: Path) -> None:
            recording = self.read(path, self.channel)
            for channel, result in diagnose(self.applied_to(recording)).items():
                finding = recording.name, channel, result
                print(json.dumps(summarise(*finding)) if self.json else describe(*finding))
                if self.report:
                    reported.append(finding)

        try:
            for_each_file(self.files, judge)
        except SystemExit:  # a file was bad, and the others still get their report
            self._write(reported)
            raise
        self._write(reported)

    def _write(self, findings: list[tuple[str, str, Diagnosis]]) -> None:
        if self.report and findings:
            from jaxbearing.report.diagnosis import page  # matplotlib is slow to import

            replace_whole(self.report, page(findings).encode())


def check_replaceable(report: Path) -> None:
    """Only an earlier report is written over, so that `--report *.csv` loses no data."""
    if report.is_file():
        with report.open("rb") as file:
            start = file.read(2**14)
        if not start or REPORT_MARK.encode() in start:
            return
    if report.exists():
        raise ArgumentError(f"--report {report} exists and is no report of this command; name a new file")


def summarise(file: str, channel: str, result: Diagnosis) -> dict[str, Any]:
    facts: dict[str, Any] = {"file": file, "channel": channel} | asdict(result)
    del facts["spectrum"]
    for family in facts["evidence"].values():
        del family["view"], family["score"]
    return facts


def describe(file: str, channel: str, result: Diagnosis) -> str:
    lines = [
        f"{printable(file)}, channel {printable(channel)}: {result.verdict}",
        f"  {result.reason}",
        f"  Bearing assumed: {describe_geometry(result.geometry)}",
    ]
    if result.evidence:
        lines += [f"  {speeds(result)}", evidence_table(result).text(indent=2)]
    return "\n".join(lines) + "\n"
