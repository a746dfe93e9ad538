"""Datasets in requests and answers."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field

from app.db import DatasetRecord
from app.http.schemas import Answer
from app.http.uploads import MULTIPART
from pipelines.formats.options import ReadOptions
from pipelines.schema import OneOrMore


class DatasetOptions(ReadOptions):
    name: str | None = Field(None, min_length=1, max_length=200, pattern=r"^\P{Cc}*$")
    """For lists of datasets. By default, that of the first file."""

    def read_options(self) -> ReadOptions:
        return ReadOptions.parse(self.model_dump(include=set(ReadOptions.model_fields), exclude_unset=True))


class DatasetFromPath(DatasetOptions):
    """Files under the service's data root."""

    path: OneOrMore[str] = Field(max_length=1000)
    """A file or PLINK prefix, or a list of them that hold different variants of one cohort."""
    phenotypes: str | None = None
    """A table of outcomes and covariates."""
    relationships: str | None = None
    """A GCTA or PLINK relationship matrix."""


def request_body() -> dict[str, Any]:
    """For OpenAPI: FastAPI can neither stream a form nor give one operation two kinds of body."""
    form = DatasetOptions.model_json_schema()
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    parts = {
        "files": files | {"description": "All of the files. The service tells which is which."},
        "data": files | {"description": "In place of `files`: the genotypes or expression levels alone."},
        "phenotypes": {"type": "string", "format": "binary", "description": "With `data`: outcomes and covariates."},
        "relationships": files | {"description": "With `data`: a relationship matrix and its .id file."},
    }
    form["properties"] = parts | form["properties"]
    from_path = DatasetFromPath.model_json_schema()
    paths = from_path["properties"]["path"]
    from_path["properties"]["path"] = {"anyOf": [{"type": "string"}, paths], "description": paths.pop("description")}
    example = {"path": "study/cohort", "phenotypes": "study/phenotypes.csv"}
    content = {MULTIPART: {"schema": form}, "application/json": {"schema": from_path, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


class Dataset(Answer, extra="allow"):
    id: str
    name: str
    files: list[str]
    created_at: datetime
    format: str
    samples: int
    features: int
    feature_kind: str = Field(examples=["variant", "expression"])
    columns: list[str]
    """What a job can name as its label, covariates or groups."""
    notes: list[str]
    """What was recoded or skipped on reading."""

    @classmethod
    def of(cls, record: DatasetRecord) -> Self:
        own = {"id": record.id, "name": record.name, "files": record.files, "created_at": record.created_at}
        return cls.model_validate(record.summary | own)
