"""The contract of a kind of job."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pipelines.data.dataset import Dataset
from pipelines.findings import Row
from pipelines.runtime import Runtime
from pipelines.schema import Settings

if TYPE_CHECKING:
    from pipelines.model import Model


@dataclass(frozen=True)
class Inputs:
    """What a task `needs`: files on the command line, stored resources in the service."""

    given: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset | None = None, model: "Model | None" = None) -> "Inputs":
        return cls({"dataset": dataset, "model": model})

    @property
    def dataset(self) -> Dataset:
        return self.given["dataset"]

    @property
    def model(self) -> "Model":
        return self.given["model"]


@dataclass(frozen=True)
class Result:
    summary: Mapping[str, Any]
    """A few JSON values for the job's record."""
    table: Sequence[Row] = ()
    """What the command prints."""
    notes: Sequence[str] = ()
    """What was recoded, skipped or doubtful, in sentences."""


class Task(Settings):
    """One per module. Its plain fields are the command's flags; `--set` reaches the nested ones.

    A module imports kernels, engines and plotting inside `run`, so that `--help` stays quick.
    """

    kind: str
    needs: ClassVar[tuple[Literal["model", "dataset"], ...]] = ("dataset",)

    @property
    def uses_h2o(self) -> bool:
        return False

    @property
    def h2o_is_optional(self) -> bool:
        """Whether it may never ask for the cluster that it `uses`, and can do without."""
        return False

    def check(self, inputs: Inputs) -> None:
        """Raise `InputError` now for whatever would fail later. Must be quick at any size."""

    @abstractmethod
    def run(self, inputs: Inputs, out: Path, runtime: Runtime) -> Result:
        """Write the artifacts into the existing folder `out`."""


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", "utf-8")
