"""What a step or learner has to tell the reader of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Row = Mapping[str, object]
"""Cells are plain Python text, finite numbers, booleans or None."""


@dataclass(frozen=True)
class Finding:
    title: str
    text: str = ""
    table: Sequence[Row] = ()
    detail: object = None
    """Data for figures. `pipelines.report.figures_for` draws it according to its type."""

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.table for name in row))

    def as_json(self) -> dict[str, Any]:
        return {"title": self.title, "text": self.text, "table": [dict(row) for row in self.table]}


def format_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
