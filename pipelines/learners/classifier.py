"""A dense dropout network, trained from random weights."""

from typing import Literal

from pipelines.data.training import Training
from pipelines.engines.network_settings import ClassifierSettings
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime


class Classifier(Learner, ClassifierSettings):
    kind: Literal["classifier"] = "classifier"

    @property
    def uses_h2o(self) -> bool:
        return True

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from pipelines.engines.h2o.networks import train_classifier
        from pipelines.engines.h2o.workspace import open_workspace

        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs)
        with open_workspace(runtime) as workspace:
            scaled = scaling.apply(inputs), scaling.apply(validation)
            network, history = train_classifier(workspace, training, scaled, self, runtime, name=self.shape)
        return [Fitted(self.shape, (scaling, network), history)]
