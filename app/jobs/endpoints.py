"""`/v1/jobs`."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Response
from fastapi.responses import FileResponse, PlainTextResponse

from app.context import CurrentContext
from app.db import JobState
from app.http.bodies import JsonRoute
from app.http.downloads import FILE, download
from app.http.schemas import Limit, Metrics, Offset
from app.jobs import service
from app.jobs.schemas import EXAMPLES, Job, JobRequest

router = APIRouter(prefix="/jobs", tags=["jobs"], route_class=JsonRoute)


@router.post("", status_code=202)
def submit_job(
    context: CurrentContext,
    response: Response,
    request: Annotated[JobRequest, Body(openapi_examples=EXAMPLES)],
    idempotency_key: Annotated[
        str | None, Header(min_length=1, max_length=255, description="Repeating a request with it gives the same job.")
    ] = None,
) -> Job:
    """Check the request against its dataset and model, and queue it."""
    job = service.submit(context, request, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return Job.model_validate(job)


@router.get("")
def list_jobs(
    context: CurrentContext, state: JobState | None = None, limit: Limit = None, offset: Offset = 0
) -> list[Job]:
    """Newest first."""
    return [Job.model_validate(job) for job in service.listing(context, state, limit, offset)]


@router.get("/{id}")
def get_job(context: CurrentContext, id: str) -> Job:
    return Job.model_validate(service.get(context, id))


@router.delete("/{id}", status_code=204)
def delete_job(context: CurrentContext, id: str) -> None:
    """Remove a finished job with its log and artifacts. A model or dataset that it made stays."""
    service.delete(context, id)


@router.post("/{id}/cancel")
def cancel_job(context: CurrentContext, id: str) -> Job:
    """The job publishes nothing from now on. Its process and its work on H2O stop within seconds."""
    return Job.model_validate(service.cancel(context, id))


@router.post("/{id}/finish")
def finish_job(context: CurrentContext, id: str) -> Job:
    """A search starts no new candidate, and the job succeeds with the best so far. Other jobs just run to their end."""
    return Job.model_validate(service.finish(context, id))


@router.get("/{id}/curves", response_model=dict[str, list[dict[str, Any]]])
def get_job_curves(context: CurrentContext, id: str) -> Response:
    """Each network's training history by its name, also while the job runs."""
    return Response(service.curves(context, id), media_type="application/json")


@router.get("/{id}/log", response_class=PlainTextResponse)
def get_job_log(context: CurrentContext, id: str) -> PlainTextResponse:
    return PlainTextResponse(service.log(context, id))


@router.get("/{id}/metrics", response_model=Metrics)
def get_job_metrics(context: CurrentContext, id: str) -> FileResponse:
    """The job's `metrics.json`."""
    return download(service.artifact(context, id, "metrics.json"))


@router.get("/{id}/artifacts/{name}", response_class=FileResponse, responses=FILE)
def get_artifact(context: CurrentContext, id: str, name: str) -> FileResponse:
    return download(service.artifact(context, id, name))
