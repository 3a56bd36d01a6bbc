"""`jaxbearing diagnose`: a verdict from the bearing's physics, with no training."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxbearing.cli.errors import for_each_file
from jaxbearing.cli.options import channel_option, files_argument
from jaxbearing.cli.parsing import option
from jaxbearing.cli.physics import MachineOptions
from jaxbearing.cli.reading import ReadOptions
from jaxbearing.diagnosis.stretch import Diagnosis
from jaxbearing.diagnosis.verdict import diagnose
from jaxbearing.errors import ArgumentError, printable, require
from jaxbearing.files import replace_whole
from jaxbearing.report.findings import REPORT_MARK, bearing_assumed, evidence_table, headline, speeds


@dataclass(frozen=True, kw_only=True)
class Diagnose(ReadOptions, MachineOptions):
    """Look for a bearing's fault frequencies in vibration files. It needs no training."""

    files: Sequence[Path] = files_argument()
    report: Path | None = option(
        "An HTML page to write, with the fault lines drawn on the envelope spectra.",
        type=Path,
        metavar="FILE",
    )
    json: bool = option("Print one JSON object per channel.", False, action="store_true")
    channel: Sequence[str] = channel_option(
        "Judge only this channel, whatever its name. Repeat it for several."
    )
    tach: str | None = option(
        "A channel with a tachometer's pulses or the speed in rpm, for a varying speed. It replaces --rpm.",
        metavar="CHANNEL",
    )
    pulses: int = option("How many pulses the tachometer gives in one turn.", 1, type=int, metavar="N")

    def run(self) -> None:
        if self.chosen_geometry() is None and self.orders is None:
            raise ArgumentError(
                "name the bearing: --bearing 6205, --orders INNER OUTER BALL CAGE, "
                "or --geometry BALLS BALL_DIAMETER PITCH_DIAMETER ANGLE"
            )
        require(self.pulses >= 1, "--pulses", self.pulses, "1 or more")
        if self.pulses > 1 and self.tach is None:
            raise ArgumentError("--pulses describes a tachometer; name its channel with --tach")
        if self.report:
            check_replaceable(self.report)
        reported: list[tuple[str, str, Diagnosis]] = []

        def judge(path: Path) -> None:
            tach = [] if self.tach is None else [self.tach]
            recording = self.applied_to(self.read(path, self.channel and [*self.channel, *tach], tach))
            results = diagnose(
                recording, orders=self.orders, tach=self.tach, pulses=self.pulses, channels=self.channel
            )
            for channel, result in results.items():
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
    facts["orders"] = result.orders and result.orders._asdict()
    for family in facts["evidence"].values():
        del family["view"]
    return facts


def describe(file: str, channel: str, result: Diagnosis) -> str:
    lines = [
        f"{printable(file)}, channel {printable(channel)}: {headline(result)}",
        f"  {result.reason}",
        f"  Bearing assumed: {bearing_assumed(result)}",
    ]
    if result.evidence:
        lines += [f"  {speeds(result)}", evidence_table(result).text(indent=2)]
    return "\n".join(lines) + "\n"
