"""One HTML page with everything inside it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import jinja2

from pipelines.findings import Finding, format_cell


@dataclass(frozen=True)
class Picture:
    caption: str
    format: Literal["png", "svg+xml"]
    content: bytes

    @property
    def source(self) -> str:
        return f"data:image/{self.format};base64,{base64.b64encode(self.content).decode('ascii')}"


def write_html(path: Path, title: str, sections: Sequence[tuple[Finding, Sequence[Picture]]]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pipelines.report", ""), autoescape=True)
    environment.filters["cell"] = format_cell
    path.write_text(environment.get_template("page.html").render(title=title, sections=sections), "utf-8")
