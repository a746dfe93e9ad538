"""The description of a dense network and of how it is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipelines.fitted.network import Activation
from pipelines.schema import OneOrMore, Settings

Width = Annotated[int, Field(ge=1, le=100_000)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0)]
Momentum = Annotated[float, Field(ge=0, lt=1)]

MANUAL_SCHEDULE = ("rate", "rate_annealing", "rate_decay", "momentum_start", "momentum_ramp", "momentum_stable")


class Optimiser(Settings):
    """H2O's stochastic gradient descent, under H2O's own names. Unset values are H2O's defaults."""

    adaptive_rate: bool = True
    """Use ADADELTA. Turn it off to set the rate and momentum by hand."""
    rho: float = Field(0.99, gt=0, lt=1)
    """ADADELTA's memory of earlier steps."""
    epsilon: float = Field(1e-8, gt=0)
    """ADADELTA's first steps are about the square root of this."""
    rate: Rate | None = None
    rate_annealing: Annotated[float, Field(ge=0)] | None = None
    """After n rows the rate is divided by 1 + n * rate_annealing."""
    rate_decay: Rate | None = None
    """Factor on the rate from one layer to the next (not from one epoch to the next)."""
    momentum_start: Momentum | None = None
    momentum_ramp: Rate | None = None
    """Rows over which the momentum moves from its start to its stable value."""
    momentum_stable: Momentum | None = None
    l1: float = Field(0, ge=0)
    l2: float = Field(0, ge=0)
    """The paper's weight decay."""
    max_w2: float = Field(10, gt=0, le=3e38)
    """Cap on each unit's sum of squared weights, which keeps rectifiers from blowing up."""

    @model_validator(mode="after")
    def _schedule_is_used(self) -> Self:
        given = [name for name in MANUAL_SCHEDULE if getattr(self, name) is not None]
        if given and self.adaptive_rate:
            raise ValueError(f"ADADELTA would ignore {', '.join(given)}; also set adaptive_rate to false")
        return self


class ClassifierSettings(Optimiser):
    hidden: OneOrMore[Width] = (10, 10, 10, 10)
    """Units in each hidden layer."""
    activation: Activation = "rectifier"
    dropout: Dropout = 0.1
    """Dropout on each hidden layer."""
    input_dropout: Dropout = 0.0
    epochs: int = Field(100, ge=0, le=100_000)
    """The most passes over the training rows. The best one on validation rows is kept."""
    patience: int = Field(5, ge=0)
    """Stop once the mean of this many epochs no longer improves on validation rows; 0 never stops."""
    stopping_metric: Literal["logloss", "misclassification"] = "logloss"

    @property
    def shape(self) -> str:
        """`4x10`, or `64-32` where the layers differ."""
        return f"{len(self.hidden)}x{self.hidden[0]}" if len(set(self.hidden)) == 1 else "-".join(map(str, self.hidden))


class AutoencoderSettings(Optimiser):
    epochs: int = Field(3, ge=1, le=100_000)
    """Passes over the training rows, for each layer."""
    average_activation: float = Field(0.05, gt=-1)
    """The mean activation that the sparsity term pulls each unit towards."""
    sparsity_beta: float = Field(0.1, ge=0)
    """Strength of that pull; 0 turns it off."""
