"""A deep dropout network whose settings are searched by cross-validation in the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from pipelines.data.training import Training
from pipelines.engines.network_settings import ClassifierSettings, Dropout, Engine, Method, Rate, Width
from pipelines.findings import Finding, Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Network
from pipelines.fitted.scaling import Scaling
from pipelines.inner_folds import inner_folds
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore
from pipelines.split import Rows

Unit = Literal["rectifier", "sigmoid", "tanh"]
Count = Annotated[int, Field(ge=1, le=100_000)]

_MOST_COMBINATIONS = 100_000
_LISTED = 30


class Choice(NamedTuple):
    """One point of the grid. The fields are also the learner's lists."""

    activation: Unit
    optimiser: Method
    epochs: int
    learning_rate: float
    width: int
    dropout: float
    batch_size: int


# What the paper's search ended with, the commonest first. It does not say at which batch size.
PAPER_CHOICES = (
    Choice("tanh", "adam", 200, 1e-3, 512, 0.6, 64),
    Choice("rectifier", "adam", 200, 1e-3, 512, 0.6, 64),
    Choice("tanh", "nadam", 200, 1e-3, 512, 0.6, 64),
    Choice("sigmoid", "rmsprop", 200, 1e-3, 512, 0.6, 64),
)


class SearchedMlp(Learner):
    """The lists default to Table 2 of the JMI-MLP paper. A single value fixes that setting."""

    kind: Literal["mlp"] = "mlp"
    layers: int = Field(5, ge=1, le=100)
    """Hidden layers, all of one width."""
    activation: OneOrMore[Unit] = ("rectifier", "sigmoid", "tanh")
    optimiser: OneOrMore[Method] = ("rmsprop", "nadam", "adam", "sgd")
    epochs: OneOrMore[Count] = (50, 100, 200, 300)
    """The most passes over the rows. The best one on validation rows is kept."""
    learning_rate: OneOrMore[Rate] = (1e-3, 1e-4, 1e-5)
    width: OneOrMore[Width] = (64, 128, 256, 512)
    dropout: OneOrMore[Dropout] = (0.2, 0.4, 0.6)
    batch_size: OneOrMore[Count] = (16, 32, 64, 100)
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without improvement on validation rows; 0 never stops."""
    search: Literal["budget", "grid"] = "budget"
    """`grid` tries every combination in every fold. `budget` tries some, and drops the worse half after each fold."""
    max_networks: int = Field(14, ge=0, le=100_000)
    """The most networks that a budgeted search trains. With too few to compare two choices, the first is used."""
    search_folds: int = Field(3, ge=2, le=20)

    @model_validator(mode="after")
    def _grid_can_be_listed(self) -> Self:
        if (size := prod(map(len, self._axes))) > _MOST_COMBINATIONS:
            raise ValueError(f"the lists make {size:,} combinations, and the limit is {_MOST_COMBINATIONS:,}")
        return self

    @property
    def trains_on(self) -> Engine:
        return "torch"

    @property
    def _axes(self) -> list[list[Any]]:
        return [list(dict.fromkeys(getattr(self, name))) for name in Choice._fields]

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, validation = inputs_of(training)
        scaling = Scaling.standard(inputs)
        scaled = scaling.apply(inputs), scaling.apply(validation)
        folds = [
            (rows, left_out)
            for rows, left_out in inner_folds(training.labels, training.groups, self.search_folds, training.seed + 2)
            if min(len(set(training.labels[part])) for part in (rows, left_out)) == len(training.classes)
        ]
        rounds = self.round_sizes(len(folds))
        total, done = sum(rounds) + 1, 0
        ranked = self.choices(training.seed)[: max(rounds, default=1)]
        scores: dict[Choice, list[float]] = {choice: [] for choice in ranked}
        for size, fold in zip(rounds, folds, strict=False):
            for choice in ranked[:size]:
                part = runtime.part(done / total, (done + 1) / total)
                scores[choice].append(self._score(choice, training, scaled, fold, part))
                done += 1
            ranked[:size] = sorted(ranked[:size], key=lambda choice: -sum(scores[choice]))
        network, history = self._train(ranked[0], training, scaled, runtime.part(done / total, 1), final=True)
        return [Fitted(self.kind, (scaling, network), history, (self._describe(ranked, scores),))]

    def choices(self, seed: int) -> list[Choice]:
        """The whole grid in the order of trying: the paper's choices, or the nearest to them, then at random."""
        axes = self._axes
        nearest = [
            Choice._make(value if value in axis else axis[0] for value, axis in zip(choice, axes, strict=True))
            for choice in PAPER_CHOICES
        ]
        grid = [Choice(*values) for values in product(*axes)]
        shuffled = [grid[index] for index in np.random.default_rng(seed).permutation(len(grid))]
        return list(dict.fromkeys(nearest + shuffled))

    def round_sizes(self, n_folds: int) -> list[int]:
        """How many choices are tried in each fold; nothing if there are not two to compare."""
        n_choices = prod(map(len, self._axes))
        if self.search == "grid" or n_choices * n_folds <= self.max_networks:
            return [n_choices] * n_folds if n_choices > 1 else []
        for first in range(min(n_choices, self.max_networks), 1, -1):
            sizes = [max(2, -(-first // 2**fold)) for fold in range(n_folds)]
            if sum(sizes) <= self.max_networks:
                return sizes
        return []

    def _score(
        self,
        choice: Choice,
        training: Training,
        inputs: tuple[Values, Values],
        fold: tuple[Rows, Rows],
        runtime: Runtime,
    ) -> float:
        """The AUC on the rows left out. Validation rows choose the epoch, as they will for the final network."""
        from sklearn.metrics import roc_auc_score

        rows, left_out = fold
        part = replace(training, labels=training.labels[rows])
        network, _ = self._train(choice, part, (inputs[0][rows], inputs[1]), runtime, final=False)
        is_of_class = np.eye(len(training.classes))[training.labels[left_out]]
        return float(roc_auc_score(is_of_class, network.apply(inputs[0][left_out])))

    def _train(
        self, choice: Choice, training: Training, inputs: tuple[Values, Values], runtime: Runtime, *, final: bool
    ) -> tuple[Network, list[Row]]:
        from pipelines.engines.torch.dense import TorchTrainer

        settings = ClassifierSettings(
            engine="torch",
            hidden=(choice.width,) * self.layers,
            activation="rectifier" if choice.activation == "rectifier" else "tanh",
            optimiser=choice.optimiser,
            epochs=choice.epochs,
            learning_rate=choice.learning_rate,
            dropout=choice.dropout,
            batch_size=choice.batch_size,
            patience=self.patience,
        )
        name = f"{settings.shape} {choice.activation} with {choice.optimiser}"
        sigmoid = choice.activation == "sigmoid"
        return TorchTrainer().classifier(training, inputs, settings, runtime, name=name, sigmoid=sigmoid, charted=final)

    def _describe(self, ranked: Sequence[Choice], scores: dict[Choice, list[float]]) -> Finding:
        text = f"No search was run. The network has {self.layers} hidden layers and these settings."
        if n_networks := sum(map(len, scores.values())):
            text = (
                f"{len(ranked):,} of {prod(map(len, self._axes)):,} combinations were compared by AUC in folds of the "
                f"training rows, with {n_networks:,} networks of {self.layers} hidden layers; the first was used. "
                "Only their order is shown: variants selected on those same rows make the AUCs too high."
            )
        table = [
            {"rank": rank, **choice._asdict(), "folds": len(scores[choice])}
            for rank, choice in enumerate(ranked[:_LISTED], 1)
        ]
        return Finding("Network search", text, table)
