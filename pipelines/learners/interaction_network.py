"""A wide dropout network on a handful of interacting variants."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np

from pipelines.engines.network_settings import ClassifierSettings
from pipelines.fitted.network import Layer
from pipelines.learners.classifier import DenseLearner

_FIRST_BIAS_SD = 0.5
_ANNEALING = 5e-4


class InteractionNetwork(DenseLearner):
    """`classifier`, started so that it can learn a pure interaction.

    H2O's own start has small weights and positive biases. With a few inputs every rectifier is then always on, and
    the network is linear, which on pure epistasis leaves no gradient to follow.
    """

    kind: Literal["interaction_network"] = "interaction_network"
    adaptive_rate: bool = False
    """H2O: use ADADELTA. Without it, the rate is by default 2 over the number of hidden units."""

    def start(self, n_inputs: int, seed: int) -> tuple[list[Layer], ClassifierSettings]:
        return self._starting_layers(n_inputs, np.random.default_rng(seed)), self._head()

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
