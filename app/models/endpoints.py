"""`/v1/models`."""

from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from app.context import CurrentContext
from app.http.bodies import JsonRoute, media_type
from app.http.downloads import FILE, download
from app.http.schemas import Limit, Metrics, Offset
from app.http.uploads import MULTIPART, receive_file, receive_multipart
from app.models import service
from app.models.folder import ARCHIVE
from app.models.schemas import ARCHIVE_BODY, Feature, InFlow, Model, PredictRequest
from pipelines.errors import InputError
from pipelines.limits import MAX_ARCHIVE_BYTES
from pipelines.scoring.inline import PredictResponse

router = APIRouter(prefix="/models", tags=["models"], route_class=JsonRoute)


@router.post("", status_code=201, openapi_extra=ARCHIVE_BODY)
async def import_model(context: CurrentContext, request: Request, response: Response) -> Model:
    """Store a `model.zip`, sent as a form's one file or as the whole body. A form may hold a PGS file instead."""
    limit, advice = min(context.settings.max_upload_bytes, MAX_ARCHIVE_BYTES), "Check that it is a model.zip."
    with context.home.draft() as draft:
        if media_type(request) == MULTIPART:
            files = (await receive_multipart(request, draft / "files", limit, advice)).files
        else:
            files = [draft / ARCHIVE]
            await receive_file(request, files[0], limit, advice)
        if len(files) > 1:
            raise InputError(f"The upload holds {len(files)} files. Send one model.zip at a time.")
        record = await to_thread.run_sync(service.create, context, files[0], limiter=request.app.state.slow_requests)
    response.headers["Location"] = f"/v1/models/{record.id}"
    return Model.of(record)


@router.get("")
def list_models(context: CurrentContext, limit: Limit = None, offset: Offset = 0) -> list[Model]:
    """Newest first."""
    return [Model.of(record) for record in service.listing(context, limit, offset)]


@router.get("/{id}")
def get_model(context: CurrentContext, id: str) -> Model:
    return Model.of(service.get(context, id))


@router.delete("/{id}", status_code=204)
def delete_model(context: CurrentContext, id: str) -> None:
    """Refused while a queued or running job needs it."""
    service.delete(context, id)


@router.get("/{id}/metrics", response_model=Metrics)
def get_model_metrics(context: CurrentContext, id: str) -> FileResponse:
    """The metrics of the run that trained it."""
    return download(service.metrics(context, id))


@router.get("/{id}/features", response_model=list[Feature])
def list_features(context: CurrentContext, id: str, limit: Limit = None, offset: Offset = 0) -> list[dict[str, Any]]:
    """The variants or genes that it reads, in its own order."""
    return service.features(context, id, limit, offset)


@router.get("/{id}/archive", response_class=FileResponse, responses=FILE)
def get_archive(context: CurrentContext, id: str) -> FileResponse:
    """`model.zip`, for `genorisk predict` or another service."""
    return download(service.archive(context, id))


@router.get("/{id}/mojo", response_class=FileResponse, responses=FILE)
async def get_mojo(context: CurrentContext, request: Request, id: str) -> FileResponse:
    """A network as an H2O MOJO. The first request builds it."""
    return download(await to_thread.run_sync(service.mojo, context, id, limiter=request.app.state.slow_requests))


@router.post("/{id}/flow")
async def load_into_flow(context: CurrentContext, request: Request, id: str) -> InFlow:
    """Load a network or linear model into H2O, which keeps only recent models and none over a restart."""
    return await to_thread.run_sync(service.load_into_flow, context, id, limiter=request.app.state.slow_requests)


@router.get("/{id}/pgs", response_class=FileResponse, responses=FILE)
def get_pgs(context: CurrentContext, id: str) -> FileResponse:
    """A linear model as a PGS Catalog scoring file."""
    return download(service.pgs(context, id))


@router.post("/{id}/predict")
def predict(context: CurrentContext, id: str, request: PredictRequest) -> PredictResponse:
    """Score a few samples at once. For a cohort, upload it and submit a `predict` job."""
    return service.predict(context, id, request)
