"""A report as one HTML file that needs nothing else, with its figures beside it as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, PackageLoader

from countpipe.files import write_json, write_text
from countpipe.reporting.tables import Table

REPORT, METRICS = "report.html", "metrics.json"
METRICS_FORMAT = 1


@dataclass
class Section:
    title: str
    note: str = ""
    table: Table | None = None
    pictures: Sequence[str] = ()
    """Data URIs."""
    cards: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    folded: bool = False


@dataclass(frozen=True)
class Verdict:
    """The plain sentences that a report opens with."""

    headline: str
    tone: Literal["good", "unsure", "bad"]
    sentences: Sequence[str] = ()


def write_report(
    folder: Path,
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    metrics: Mapping[str, Any],
    verdict: Verdict | None = None,
) -> Path:
    templates = Environment(loader=PackageLoader("countpipe.reporting", "."), autoescape=True, trim_blocks=True)
    shown = [one for one in sections if (one.table and one.table.rows) or one.pictures or any(one.cards.values())]
    write_json(folder / METRICS, {"format": METRICS_FORMAT, **metrics})
    page = templates.get_template("page.html").render(title=title, subtitle=subtitle, verdict=verdict, sections=shown)
    write_text(folder / REPORT, page)
    return folder / REPORT
