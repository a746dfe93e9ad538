"""The models of H2O AutoML, each a candidate of its own."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipelines.data.arrangement import canonical_order
from pipelines.data.training import Training
from pipelines.engines.network_settings import Engine
from pipelines.findings import Finding
from pipelines.fitted.tree_building import rows_in_leaves, softened, with_node_means
from pipelines.fitted.trees import TreeEnsemble, TreeVotes
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.learners.trees import minor_allele_filling
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore

Algorithm = Literal["glm", "gbm", "drf", "xgboost", "deeplearning"]
REPEATABLE_ALGORITHMS: tuple[Algorithm, ...] = ("glm", "gbm", "drf", "xgboost")


class AutoMl(Learner):
    """H2O reads the validation rows to stop each model, and to choose its GLM's penalty."""

    kind: Literal["automl"] = "automl"
    max_models: int = Field(8, ge=1, le=1000)
    """One model of each algorithm comes first, then AutoML's other presets, then its random grids."""
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    """After this long, the models that are finished are kept; at least one. A seed then does not repeat a run."""
    algorithms: OneOrMore[Algorithm] = REPEATABLE_ALGORITHMS
    """A seed does not repeat AutoML's `deeplearning`, so it runs only if it is named."""

    @property
    def trains_on(self) -> Engine:
        return "h2o"

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from pipelines.engines.h2o.automl import run_automl
        from pipelines.engines.h2o.workspace import open_workspace

        order = canonical_order(training.cohort.features)
        training = training.take_columns(order)
        inputs, validation = inputs_of(training)
        filling = minor_allele_filling(inputs, training.cohort.features)
        # One is added, because XGBoost would be given a table of mostly zeros as if they were missing.
        filling = replace(filling, offset=filling.offset - filling.factor)
        rows = filling.apply(inputs).astype(np.float32), filling.apply(validation).astype(np.float32)
        with open_workspace(runtime) as workspace:
            harvest = run_automl(
                workspace,
                training,
                rows,
                runtime,
                algorithms=self.algorithms,
                max_models=self.max_models,
                max_seconds=self.max_seconds,
            )
        findings = (Finding("H2O AutoML", "\n".join(harvest.problems)),) if harvest.problems else ()
        fits = []
        for name, form in harvest.forms.items():
            if isinstance(form, TreeEnsemble | TreeVotes):
                sizes = rows_in_leaves(form, rows[0])
                form = with_node_means(softened(form, sizes, training.labels), sizes)
            fits.append(Fitted(f"{self.kind}-{name}", (filling, form), findings=findings, columns=order.tolist()))
        return fits
