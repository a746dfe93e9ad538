"""Reporting the quality of a VCF's calls, and whether it was read with the filters that a recipe expects."""

from typing import ClassVar, Literal

from pydantic import Field

from pipelines.data.call_quality import CallQuality
from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.runtime import Runtime
from pipelines.steps.step import Branch, Step

_TITLE = "Call quality"


class CallQualityReport(Step):
    """Changes nothing: calls are filtered when a file is read, which may be before a recipe is chosen."""

    kind: Literal["call_quality"] = "call_quality"
    prepares: ClassVar[bool] = True
    expected_gq: int = Field(20, ge=0)
    """The report says so if the data were read with a lower `min_gq`."""
    expected_dp: int = Field(10, ge=0)
    """The same for `min_dp`."""
    multiclass: ClassVar[bool] = True

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        quality = training.cohort.call_quality
        absent = Finding(_TITLE, "No GQ or DP filter was applied: only VCF and BCF files have those fields.")
        return [Branch(training, findings=(absent if quality is None else self._describe(quality),))]

    def _describe(self, quality: CallQuality) -> Finding:
        settings = ", ".join(f"{name} = {value}" for name, value in quality.filters.items())
        lines = [f"The data were read with {settings}."]
        table, too_low = [], []
        for measure, setting, expected in (("GQ", "min_gq", self.expected_gq), ("DP", "min_dp", self.expected_dp)):
            used = int(quality.filters[setting])
            if not quality.counts(measure).any():
                lines.append(f"No {measure} values were found, and a call without one is kept.")
                continue
            table.append(
                {
                    "field": measure,
                    "minimum on reading": used,
                    "share of calls below it": quality.share_below(measure, used),
                    "minimum the recipe expects": expected,
                    "share below that": quality.share_below(measure, expected),
                }
            )
            if used < expected:
                too_low.append((setting, expected))
        if too_low:
            flags = " ".join(f"--{setting.replace('_', '-')} {value}" for setting, value in too_low)
            fields = " and ".join(f"{setting}={value}" for setting, value in too_low)
            lines.append(f"The recipe's filters were not applied. For those, add {flags}, or upload with {fields}.")
        return Finding(_TITLE, "\n".join(lines), table, quality)
