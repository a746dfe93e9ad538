"""A smoothed case rate for each genotype cell of the selected combinations; their log-odds add up."""

from typing import Literal

from pydantic import Field

from pipelines.data.cohort import Cohort
from pipelines.data.training import Training
from pipelines.errors import InputError
from pipelines.fitted.form import Form, apply_all
from pipelines.fitted.genotype_cells import GenotypeCells
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.logistic import fit_ridge
from pipelines.runtime import Runtime
from pipelines.stats.selected_interactions import combinations_in


class GenotypeTable(Learner):
    """Without an epistasis step before it, each variant has a table of its own."""

    kind: Literal["genotype_table"] = "genotype_table"
    prior_sd: float = Field(1.0, gt=0, le=100)
    """The spread of the cells' log-odds that is expected; a smaller one smooths small cells more."""

    def check(self, cohort: Cohort) -> None:
        if cohort.features.kind != "variant":
            raise InputError("The genotype_table learner needs genotypes, and the data hold expression levels.")

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        cells = GenotypeCells.fit(combinations_in(training), training.cohort.matrix.dense())
        return [Fitted("genotype-table", with_log_odds((cells,), training, self.prior_sd))]


def with_log_odds(forms: tuple[Form, ...], training: Training, prior_sd: float = 1.0) -> tuple[Form, ...]:
    """`forms`, followed by a ridge logistic regression on what they make of the training rows."""
    inputs = apply_all(forms, inputs_of(training)[0])
    return (*forms, fit_ridge(inputs, training.labels, len(training.classes), prior_sd))
