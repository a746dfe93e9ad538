"""A wide dropout network on a handful of interacting variants."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np

from pipelines.data.training import Training
from pipelines.engines.network_settings import ClassifierSettings, Engine
from pipelines.engines.trainer import open_trainer
from pipelines.fitted.network import Layer
from pipelines.fitted.scaling import Scaling
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime

_FIRST_BIAS_SD = 0.5
_ANNEALING = 5e-4


class InteractionNetwork(Learner, ClassifierSettings):
    """`classifier`, started so that it can learn a pure interaction.

    H2O's own start has small weights and positive biases. With a few inputs every rectifier is then always on, and
    the network is linear, which on pure epistasis leaves no gradient to follow.
    """

    kind: Literal["interaction_network"] = "interaction_network"
    adaptive_rate: bool = False
    """H2O: use ADADELTA. Without it, the rate is by default 2 over the number of hidden units."""

    @property
    def trains_on(self) -> Engine:
        return self.engine

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs).emphasising(inputs, training.labels, self.emphasis)
        stack = self._starting_layers(inputs.shape[1], np.random.default_rng(training.seed))
        with open_trainer(self.engine, runtime) as trainer:
            scaled = scaling.apply(inputs), scaling.apply(validation)
            network, history = trainer.classifier(
                training, scaled, self._head(), runtime, name=self.shape, stack=stack, stack_dropout=self.dropout
            )
        return [Fitted(self.shape, (scaling, network), history)]

    def _starting_layers(self, n_inputs: int, random: np.random.Generator) -> list[Layer]:
        """All hidden layers but the last, by He's rule. The first one's biases put its bends between the genotypes."""
        return [
            Layer(
                random.normal(0, np.sqrt(2 / below), (width, below)).astype(np.float32),
                random.normal(0, 0 if depth else _FIRST_BIAS_SD, width),
                self.activation,
            )
            for depth, (below, width) in enumerate(pairwise((n_inputs, *self.hidden[:-1])))
        ]

    def _head(self) -> Self:
        """The settings of what the engine starts itself."""
        defaults = {}
        if self.engine == "h2o" and not self.adaptive_rate:
            # One row's step moves the output in proportion to the number of units.
            defaults = {"rate": min(0.01, 2 / sum(self.hidden)), "rate_annealing": _ANNEALING}
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update={**unset, "hidden": self.hidden[-1:]})
