"""One HTML page with everything inside it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from pipelines.discovery import modules_in
from pipelines.findings import Finding, format_cell

_STYLE: Any = {
    "text.parse_math": False,  # a "$" in a user's name is just that
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@dataclass(frozen=True)
class Chart:
    caption: str
    figure: Figure


def new_figure(width: float = 4.6, height: float = 3.6) -> Figure:
    return Figure((width, height), dpi=120, layout="constrained")


@singledispatch
def charts_for(detail: object) -> list[Chart]:
    """The charts of a finding's `detail`. The modules of this package register one function per type."""
    return []


def write_page(path: Path, title: str, findings: Sequence[Finding]) -> None:
    modules_in("pipelines.report")
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pipelines.report", ""), autoescape=True)
    environment.filters["cell"] = format_cell
    with matplotlib.rc_context(_STYLE):
        sections = [
            (finding, [(chart.caption, _png(chart.figure)) for chart in charts_for(finding.detail)])
            for finding in findings
        ]
    path.write_text(environment.get_template("page.html").render(title=title, sections=sections), "utf-8")


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode("ascii")
