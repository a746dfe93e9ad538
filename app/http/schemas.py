"""Schemas that several resources use."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

Limit = Annotated[int | None, Query(ge=1, le=10**9, description="By default, all.")]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Problem(Answer):
    detail: str = Field(examples=["There is no dataset 'abc'. GET /v1/datasets lists them."])
    """The cause, and what to do about it."""


class PartitionMetrics(Answer, extra="allow"):
    n: int
    sensitivity: float | None
    specificity: float | None
    gini: float | None
    logloss: float | None
    auc: float | None
    mse: float | None
    accuracy: float | None
    precision: float | None
    f1: float | None
    mcc: float | None
    intervals: dict[str, list[float | None] | None]
    """Lower and upper bound, by metric."""


class Candidate(Answer, extra="allow"):
    name: str
    threshold: float
    validation: PartitionMetrics
    test: PartitionMetrics


class Metrics(Answer, extra="allow"):
    best: str
    """The candidate chosen on validation rows."""
    models: list[Candidate]
