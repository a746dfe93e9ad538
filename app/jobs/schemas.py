"""Jobs in requests and answers."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from fastapi.openapi.models import Example

from app.db import JobState
from app.http.schemas import Answer
from app.jobs.kinds import TASKS, request_model
from pipelines.discovery import union_by_kind
from pipelines.tasks.task import Task

if TYPE_CHECKING:
    JobRequest = Task
else:
    JobRequest = union_by_kind([request_model(task) for task in TASKS.values()])

_DATASET = "5f0c2a9e41b7d386"
EXAMPLES = {
    "train": Example(
        summary="Train a preset, with one setting changed",
        value={"kind": "train", "dataset": _DATASET, "recipe": "linear", "folds": 5, "set": {"max_variants": 2000}},
    ),
    "own recipe": Example(
        summary="Train a recipe of your own",
        value={
            "kind": "train",
            "dataset": _DATASET,
            "recipe": {"steps": [{"kind": "association", "thresholds": [0.001]}], "learners": [{"kind": "logistic"}]},
        },
    ),
    "association": Example(summary="Test each variant", value={"kind": "association", "dataset": _DATASET}),
    "predict": Example(
        summary="Score a cohort", value={"kind": "predict", "model": "c81d7e02a6f4953b", "dataset": _DATASET}
    ),
    "simulate": Example(summary="Simulate a dataset", value={"kind": "simulate", "samples": 1000, "variants": 5000}),
}


class JobResult(Answer):
    summary: dict[str, Any]
    table: list[dict[str, Any]]
    """The rows that the command would print."""
    notes: list[str]
    """What was recoded, skipped or doubtful."""


class Job(Answer):
    id: str
    kind: str
    state: JobState
    progress: float
    """From 0 to 1."""
    message: str
    """What the job is doing."""
    error: str | None
    """Why it failed."""
    refused: bool
    """It failed because of its input or settings, where the command would exit with 2."""
    dataset: str | None
    """The dataset that it reads, or that it has made."""
    model: str | None
    """The model that it reads, or that it has made."""
    artifacts: list[str]
    """Names for `/v1/jobs/{id}/artifacts/{name}`."""
    result: JobResult | None
    request: dict[str, Any]
    attempts: int
    queue: str
    """`gpu` for a recipe that trains with torch, or else `cpu`."""
    worker: str | None
    """The worker of its latest attempt."""
    finishing: bool
    """It has been asked to keep its best result so far."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
