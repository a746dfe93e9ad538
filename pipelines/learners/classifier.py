"""A dense dropout network, trained from random weights."""

from abc import abstractmethod
from typing import Literal

from pipelines.data.training import Training
from pipelines.engines.network_settings import ClassifierSettings, Engine
from pipelines.engines.trainer import open_trainer
from pipelines.fitted.network import Layer
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime


class DenseLearner(Learner, ClassifierSettings):
    @abstractmethod
    def start(self, n_inputs: int, seed: int) -> tuple[list[Layer], ClassifierSettings]:
        """The lowest hidden layers' starting values, and the settings of the rest, which the engine starts."""

    @property
    def trains_on(self) -> Engine:
        return self.engine

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs).emphasising(inputs, training.labels, self.emphasis)
        stack, head = self.start(inputs.shape[1], training.seed)
        with open_trainer(self.engine, runtime) as trainer:
            scaled = scaling.apply(inputs), scaling.apply(validation)
            network, history = trainer.classifier(
                training, scaled, head, runtime, name=self.shape, stack=stack, stack_dropout=self.dropout
            )
        return [Fitted(self.shape, (scaling, network), history)]


class Classifier(DenseLearner):
    kind: Literal["classifier"] = "classifier"

    def start(self, n_inputs: int, seed: int) -> tuple[list[Layer], ClassifierSettings]:
        return [], self
