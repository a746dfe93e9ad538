"""The contract of a fitted step."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self, runtime_checkable

from pipelines.data.cohort import Cohort
from pipelines.data.training import Labels, Training
from pipelines.findings import Finding
from pipelines.qc.settings import SampleQc
from pipelines.runtime import Runtime
from pipelines.schema import Settings


@runtime_checkable
class Subtyper(Protocol):
    """The `detail` of a finding from a step that split the cases into subtypes."""

    def assign(self, cohort: Cohort) -> Labels:
        """Each sample's subtype, from 1, were it a case. `cohort` is any rows of the studied matrix."""


@dataclass(frozen=True)
class Branch:
    """What the next step gets. A step with a list of values returns one branch for each."""

    training: Training
    """May have no features left; its candidates are then reported as skipped."""
    name: str = ""
    """Becomes part of each candidate's name, so it must be the same in every fold."""
    findings: tuple[Finding, ...] = ()


class Step(Settings):
    """Modules of this package import kernels and other slow libraries inside `fit`."""

    kind: str
    multiclass: ClassVar[bool] = False
    """Whether it can work on an outcome with more than two classes."""
    prepares: ClassVar[bool] = False
    """Whether it only cleans or transforms, so that the baselines and inner folds may come after it."""
    selects: ClassVar[bool] = False
    """Whether it chooses features by the outcome."""

    @property
    def most_features(self) -> int | None:
        """The most that it passes on, if it has a cap."""
        return None

    def following(self, qc: SampleQc) -> Self:
        """This step as it should run after the recipe's sample checks."""
        return self

    def check(self, cohort: Cohort) -> None:
        """Raise `InputError` at submission if it cannot work on this cohort. Must be quick."""

    @abstractmethod
    def fit(self, training: Training, runtime: Runtime) -> list[Branch]: ...
