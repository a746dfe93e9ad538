"""The sample checks that come before the split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.data.cohort import Cohort
from pipelines.data.pairs import Pairs
from pipelines.findings import Finding
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime


@dataclass(frozen=True, eq=False)
class CheckedSamples:
    rows: NDArray[np.int64]
    """The samples that stay."""
    columns: NDArray[np.int64]
    """The variants that stay. Only their place on the map decides that here."""
    groups: NDArray[np.int64]
    """For each of `rows`, a number from 0 shared by those who must be in one partition."""
    findings: tuple[Finding, ...] = ()


def check_samples(
    cohort: Cohort,
    settings: SampleQc,
    runtime: Runtime,
    *,
    declared_groups: NDArray[np.int64] | None = None,
    known_relatives: Pairs | None = None,
) -> CheckedSamples:
    rows = np.arange(len(cohort.samples))
    return CheckedSamples(rows, np.arange(len(cohort.features)), rows if declared_groups is None else declared_groups)
