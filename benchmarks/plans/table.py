"""Plans as a table for the terminal, or for the manual."""

from typing import Any

from jaxbearing.report.table import Table

HEADERS = ("Launches", "Allowed", "Chunks", "Traffic", "Float64", "MiB held", "Collectives", "Host waits")


def show(records: list[dict[str, Any]], *, markdown: bool) -> None:
    """The manual's table has one row for each case: its plan for the target with the most launches."""
    if markdown:
        by_launches = sorted(records, key=lambda record: (record["launches"], record["temporary_bytes"]))
        worst = {record["case"]: record for record in by_launches}
        names = dict.fromkeys(record["case"] for record in records)
        print(Table(["Case", *HEADERS], [[name, *_figures(worst[name])] for name in names]).markdown())
        return
    table = Table(["Case", "Cards", *HEADERS, "Budget"], [])
    for record in records:
        verdict = "BROKEN" if record["breaches"] else "kept"
        table.rows.append(
            [record["case"], f"{record['cards']} x {record['card']}", *_figures(record), verdict]
        )
    print(table.text())


def _figures(record: dict[str, Any]) -> list[str]:
    return [
        f"{record['launches']:,}",
        "any" if record["allowed_launches"] is None else f"{record['allowed_launches']:,}",
        str(record["chunks"]),
        f"{record['traffic']:,.1f}",
        f"{record['float64_share']:.0%}",
        f"{record['temporary_bytes'] / 2**20:,.0f}",
        str(record["collectives"]),
        str(record["host_waits"]),
    ]
