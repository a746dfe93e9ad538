"""The description of a dense network and of how it is trained, for either engine."""

from importlib.util import find_spec
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipelines.errors import InputError
from pipelines.fitted.network import Activation
from pipelines.schema import OneOrMore, Settings

Engine = Literal["h2o", "torch"]
Method = Literal["adam", "nadam", "rmsprop", "sgd"]
Width = Annotated[int, Field(ge=1, le=100_000)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0)]
Momentum = Annotated[float, Field(ge=0, lt=1)]

MANUAL_SCHEDULE = ("rate", "rate_annealing", "rate_decay", "momentum_start", "momentum_ramp", "momentum_stable")
_TORCH_ONLY = ("optimiser", "learning_rate", "batch_size")


def require_torch() -> None:
    if find_spec("torch") is None:
        raise InputError('This recipe needs PyTorch. In the genorisk checkout, run: pip install ".[torch]"')


class Optimiser(Settings):
    """H2O's settings go by H2O's own names. A value that is not set is the engine's default."""

    adaptive_rate: bool = True
    """H2O: use ADADELTA. Turn it off to set the rate and momentum by hand."""
    rho: float = Field(0.99, gt=0, lt=1)
    """H2O: ADADELTA's memory of earlier steps."""
    epsilon: Rate | None = None
    """H2O: ADADELTA's first steps are about the square root of this. 1e-8 by default, and less with many inputs."""
    rate: Rate | None = None
    """H2O: 0.005 by default, and less with many inputs."""
    rate_annealing: Annotated[float, Field(ge=0)] | None = None
    """H2O: after n rows the rate is divided by 1 + n * rate_annealing."""
    rate_decay: Rate | None = None
    """H2O: factor on the rate from one layer to the next (not from one epoch to the next)."""
    momentum_start: Momentum | None = None
    momentum_ramp: Rate | None = None
    """H2O: rows over which the momentum moves from its start to its stable value."""
    momentum_stable: Momentum | None = None
    max_w2: float = Field(10, gt=0, le=3e38)
    """H2O: cap on each unit's sum of squared weights, which keeps rectifiers from blowing up."""
    optimiser: Method | None = None
    """torch: adam by default."""
    learning_rate: Rate | None = None
    """torch: by default up to 0.005, and less with many inputs."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """torch: rows per step. H2O takes a step after every row."""
    l1: float = Field(0, ge=0)
    l2: float = Field(0, ge=0)
    """Weight decay."""

    @model_validator(mode="after")
    def _schedule_is_used(self) -> Self:
        if (given := self._given(MANUAL_SCHEDULE)) and self.adaptive_rate:
            raise ValueError(f"ADADELTA would ignore {given}; also set adaptive_rate to false")
        return self

    def check_engine(self, engine: Engine) -> None:
        """Refuse, from a validator, what only the other engine would read."""
        if given := self._given(_TORCH_ONLY if engine == "h2o" else MANUAL_SCHEDULE):
            raise ValueError(f"the {engine} engine would ignore {given}")

    def _given(self, names: tuple[str, ...]) -> str:
        return ", ".join(name for name in names if getattr(self, name) is not None)


class ClassifierSettings(Optimiser):
    engine: Engine = "h2o"
    """torch trains in batches, on a GPU if there is one."""
    hidden: OneOrMore[Width] = (10, 10, 10, 10)
    """Units in each hidden layer."""
    activation: Activation = "rectifier"
    dropout: Dropout = 0.1
    """Dropout on each hidden layer."""
    input_dropout: Dropout = 0.0
    emphasis: float = Field(0, ge=0, le=4)
    """Inputs are scaled by their correlation with the outcome to this power, lest weak ones drown the strong."""
    epochs: int = Field(100, ge=0, le=100_000)
    """The most passes over the training rows. The best one on validation rows is kept."""
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without improvement on validation rows; 0 never stops."""
    stopping_metric: Literal["logloss", "misclassification"] = "logloss"

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        self.check_engine(self.engine)
        return self

    @property
    def shape(self) -> str:
        """`4x10`, or `64-32` where the layers differ."""
        if len(set(self.hidden)) == 1:
            return f"{len(self.hidden)}x{self.hidden[0]}"
        return "-".join(map(str, self.hidden))


class AutoencoderSettings(Optimiser):
    epochs: int = Field(3, ge=1, le=100_000)
    """Passes over the training rows, for each layer."""
    average_activation: float = Field(0.05, gt=-1, lt=1)
    """The mean activation that the sparsity term pulls each unit towards."""
    sparsity_beta: float = Field(0.1, ge=0)
    """Strength of that pull; 0 turns it off."""
