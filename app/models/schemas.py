"""Models in requests and answers."""

from datetime import datetime
from typing import Self

from app.db import ModelRecord
from app.http.schemas import Answer
from app.http.uploads import MULTIPART
from pipelines.scoring import inline

_BINARY = {"type": "string", "format": "binary"}
ARCHIVE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            MULTIPART: {"schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}},
            "application/zip": {"schema": _BINARY},
        },
    }
}


# Built now: on its first request it would be built outside FastAPI's filter for a spurious warning.
class PredictRequest(inline.PredictRequest, defer_build=False):
    pass


class Model(Answer):
    id: str
    name: str
    job: str | None
    """The job that trained it; null for an imported model."""
    recipe: str | None
    features: int
    feature_kind: str
    covariates: list[str]
    """What each sample needs besides its features."""
    classes: list[str]
    binary: bool
    threshold: float
    """The risk from which a sample is predicted to be a case."""
    created_at: datetime

    @classmethod
    def of(cls, record: ModelRecord) -> Self:
        return cls(id=record.id, job=record.job, created_at=record.created_at, **record.summary)


class Feature(Answer):
    id: str
    chrom: str
    pos: int
    counted_allele: str
    """A genotype is the number of copies of this allele."""
    other_allele: str
    mean: float | None
    """In the training rows."""
    importance: float | None
    """Mean absolute contribution to the log-odds in the training rows. From here on, null for a PGS file."""
    rank: int | None
    """1 for the most important input."""
    effect: float | None
    """Average change in the log-odds per copy of the counted allele, or per unit."""
    direction: str | None
    """What a higher value does to the risk: raises, lowers, mixed or none; with several classes, `towards CLASS`."""
    locus: int | None
    """Neighbours in linkage share a number; 1 is the most important locus."""


class InFlow(Answer):
    flow_url: str | None
    key: str
    """The model's name in Flow."""
