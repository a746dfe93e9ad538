"""The record of what each check removed, flagged or skipped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.matrix import Indices
from pipelines.errors import InputError
from pipelines.findings import Row

HEAVY_LOSS = 0.25


@dataclass(frozen=True, eq=False)
class Check:
    kind: Literal["sample", "variant"]
    step: str
    removed: Indices
    """Rows or columns of the cohort as it was given."""
    left: int
    rule: str
    """What was applied, or why nothing was."""
    applied: bool = True

    @property
    def loss(self) -> float:
        return len(self.removed) / max(1, len(self.removed) + self.left)


def check_rows(checks: Sequence[Check]) -> list[Row]:
    return [
        {
            "kind": check.kind,
            "step": check.step,
            "removed": len(check.removed) if check.applied else None,
            "left": check.left,
            "rule": check.rule if check.applied else f"skipped: {check.rule}",
        }
        for check in checks
    ]


def losses(checks: Sequence[Check]) -> str:
    return ", ".join(f"{check.step} {len(check.removed):,}" for check in checks if check.applied)


@dataclass(eq=False)
class Ledger:
    """The samples that are still in, as the checks go by. Arrays given to it have a value for each of `rows`."""

    cohort: Cohort
    """Every sample, and the variants that they are judged on."""
    rows: Indices
    max_loss: float
    has_outcome: NDArray[np.bool_] | None = None
    """For every sample, whether it has a label; never which."""
    checks: list[Check] = field(default_factory=list)
    statistics: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """For every sample; NaN for those removed before it was measured."""
    flags: dict[str, Indices] = field(default_factory=dict)
    limits: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """By statistic, the cut-offs that were applied to it."""
    structure: NDArray[np.float64] | None = None
    """Every sample's scores on the ancestry components that stand out from noise, once they are fitted."""

    @property
    def remaining(self) -> Cohort:
        return self.cohort.take_rows(self.rows)

    def record(self, name: str, values: NDArray[Any], *limits: float) -> None:
        self.statistics[name] = np.full(len(self.cohort.samples), np.nan)
        self.statistics[name][self.rows] = values
        self.limits[name] = limits

    def flag(self, name: str, flagged: NDArray[np.bool_]) -> None:
        if flagged.any():
            self.flags[name] = self.rows[flagged]

    def skip(self, step: str, reason: str) -> None:
        self.checks.append(Check("sample", step, self.rows[:0], len(self.rows), reason, applied=False))

    def remove(self, step: str, failing: NDArray[np.bool_], rule: str, setting: str, *, guarded: bool = True) -> None:
        check = Check("sample", step, self.rows[failing], int((~failing).sum()), rule)
        if not check.left or (guarded and 0 < self.max_loss < check.loss):
            earlier = losses([check for check in self.checks if check.kind == "sample"])
            raise InputError(
                f"The {step} check would remove {len(check.removed):,} of {len(self.rows):,} samples ({rule})."
                + (f" Removed before it: {earlier}." if earlier else "")
                + f" Change the setting {setting}"
                + (f", or raise max_loss (now {self.max_loss:g}) to accept the loss." if check.left else ".")
            )
        self.checks.append(check)
        self.rows = self.rows[~failing]
