"""The contract of a learner."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from pipelines.data.cohort import Cohort
from pipelines.data.covariates import fit_covariates, model_inputs
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.engines.network_settings import Engine
from pipelines.findings import Finding, Row
from pipelines.fitted.form import Form, Values
from pipelines.runtime import Runtime
from pipelines.schema import Settings

Baseline = Literal["covariates", "pcs", "covariates+pcs", "polygenic"]


@dataclass(frozen=True)
class Fitted:
    name: str
    """Becomes part of the candidate's name, so it must be the same in every fold."""
    forms: tuple[Form, ...]
    """From `inputs_of` the features in `columns`, to one probability per class of the training rows."""
    history: Sequence[Row] = ()
    """Per epoch: `epoch`, and `training_` and `validation_` `logloss` and `auc`."""
    findings: tuple[Finding, ...] = ()
    columns: Sequence[int] | Indices | None = None
    """The features that the forms read, if not all."""
    baseline: Baseline | None = None


class Learner(Settings):
    """Modules of this package import engines and other slow libraries inside `fit`."""

    kind: str
    multiclass: ClassVar[bool] = True

    @property
    def trains_on(self) -> Engine | None:
        """The engine that it needs, if any."""
        return None

    def check(self, cohort: Cohort) -> None:
        """Raise `InputError` at submission if it cannot work on this cohort. Must be quick."""

    @abstractmethod
    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]: ...


def inputs_of(training: Training) -> tuple[Values, Values]:
    """The training and the validation rows, as a model's first form is given them."""
    columns = fit_covariates(training.cohort)
    return model_inputs(columns, training.cohort), model_inputs(columns, training.validation)
