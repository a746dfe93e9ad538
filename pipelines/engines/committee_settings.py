"""The description of a committee of small networks."""

from pydantic import Field

from pipelines.schema import Settings


class CommitteeSettings(Settings):
    repeats: int = Field(100, ge=1, le=1000)
    """How often the training rows are dealt into folds."""
    stopping_folds: int = Field(10, ge=2, le=100)
    """Each fold is the stopping set of one network, which learns from the others."""
    hidden: int = Field(5, ge=1, le=100)
    """Units in each network's one hidden layer."""
    patience: int = Field(6, ge=1)
    """A network stops after this many epochs without improvement on its fold, and keeps its best."""
    epochs: int = Field(100, ge=1, le=100_000)
    """The most that any network trains."""
