"""A report of findings, with the charts that their details call for."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from pipelines.discovery import modules_in
from pipelines.findings import Finding
from pipelines.report.html import Picture, write_html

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
def charts_for(detail: object) -> Sequence[Chart | Picture]:
    """The charts of a finding's `detail`. The modules of this package register one function per type."""
    return []


def write_page(path: Path, title: str, findings: Sequence[Finding]) -> None:
    # Together the modules import most of the library, which a caller that brings its own charts need not wait for.
    if any(finding.detail is not None and type(finding.detail) not in charts_for.registry for finding in findings):
        modules_in("pipelines.report")
    with matplotlib.rc_context(_STYLE):
        sections = [(finding, [_drawn(chart) for chart in charts_for(finding.detail)]) for finding in findings]
    write_html(path, title, sections)


def _drawn(chart: Chart | Picture) -> Picture:
    if isinstance(chart, Picture):
        return chart
    image = io.BytesIO()
    chart.figure.savefig(image, format="png", metadata={"Software": None})
    return Picture(chart.caption, "png", image.getvalue())
