"""A report of findings with their charts, as one HTML page with everything inside it."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from pipelines.discovery import modules_in
from pipelines.findings import Finding, format_cell
from pipelines.report.chart import Chart, charts_for
from pipelines.report.svg import as_svg


def write_page(path: Path, title: str, findings: Sequence[Finding]) -> None:
    # Together the modules import most of the library, which a caller that brings its own charts need not wait for.
    if any(finding.detail is not None and type(finding.detail) not in charts_for.registry for finding in findings):
        modules_in("pipelines.report")
    sections = [(finding, charts_for(finding.detail)) for finding in findings]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pipelines.report", ""), autoescape=True)
    environment.filters |= {"cell": format_cell, "address": _address}
    path.write_text(environment.get_template("page.html").render(title=title, sections=sections), "utf-8")


def _address(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(as_svg(chart).encode()).decode('ascii')}"
