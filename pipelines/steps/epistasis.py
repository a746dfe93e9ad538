"""Selecting the variants that interact, by exhaustive search on training rows."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.training import Training
from pipelines.findings import Finding
from pipelines.runtime import Runtime
from pipelines.stats.search_plan import EpistasisSettings
from pipelines.stats.selected_interactions import EpistaticTraining
from pipelines.steps.step import Branch, Step

_BEST_FEW = 3


class EpistasisSelection(Step, EpistasisSettings):
    """Passes on the significant interactions, and the Pareto front's combinations that pass the chi-square filter."""

    kind: Literal["epistasis"] = "epistasis"
    selects: ClassVar[bool] = True
    max_interactions: int = Field(10, ge=1, le=100)
    """The most combinations passed on."""

    def check(self, cohort: Cohort) -> None:
        self.check_search(cohort)

    def fit(self, training: Training, runtime: Runtime) -> list[Branch]:
        from pipelines.stats.epistasis import search_epistasis

        result = search_epistasis(training.cohort, training.labels, self, runtime)
        significant = result.distinct(result.significant, self.max_interactions)
        chosen = dict.fromkeys(significant, "significant interaction")
        # What else is on the front holds main effects. One strong variant is there with many partners: take one.
        front = [found for found in result.ranked if found.on_front and found.joint_p <= self.alpha]
        for found in sorted(front, key=lambda found: (found.order, -found.k2_gain)):
            if len(chosen) < self.max_interactions and not any(result.shared(found, other).any() for other in chosen):
                chosen[found] = "on the Pareto front and associated"
        best_few = result.distinct(result.ranked, min(_BEST_FEW, self.max_interactions))
        chosen = chosen or dict.fromkeys(best_few, "among the best, but not significant")

        columns = np.array(list(dict.fromkeys(column for found in chosen for column in found.columns)), np.int64)
        stored = tuple(training.cohort.matrix.columns[list(found.columns)] for found in chosen)
        selected = EpistaticTraining(
            **{**vars(training.take_columns(columns)), "combinations": stored, "n_significant": len(significant)}
        )
        table = [{"variants": ",".join(found.ids), "p": found.p, "reason": why} for found, why in chosen.items()]
        return [Branch(selected, findings=(result.finding(), Finding("Selected combinations", table=table)))]
