"""A dense dropout network, trained from random weights."""

from typing import Literal

from pipelines.data.training import Training
from pipelines.engines.network_settings import ClassifierSettings, Engine
from pipelines.engines.trainer import open_trainer
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime


class Classifier(Learner, ClassifierSettings):
    kind: Literal["classifier"] = "classifier"

    @property
    def trains_on(self) -> Engine:
        return self.engine

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs).emphasising(inputs, training.labels, self.emphasis)
        with open_trainer(self.engine, runtime) as trainer:
            scaled = scaling.apply(inputs), scaling.apply(validation)
            network, history = trainer.classifier(training, scaled, self, runtime, name=self.shape)
        return [Fitted(self.shape, (scaling, network), history)]
