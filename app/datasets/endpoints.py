"""`/v1/datasets`."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from app.cli.flags import given_values
from app.context import CurrentContext
from app.datasets import service
from app.datasets.schemas import Dataset, DatasetFromPath, DatasetOptions, request_body
from app.errors import WrongMediaType
from app.http.bodies import JsonRequest, media_type
from app.http.schemas import Limit, Offset
from app.http.uploads import MULTIPART, receive_multipart

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post("", status_code=201, openapi_extra=request_body())
async def create_dataset(context: CurrentContext, request: Request, response: Response) -> Dataset:
    """Upload a cohort's files, or name files under the data root. Answers when they have been read and converted."""
    limiter = request.app.state.slow_requests
    if media_type(request) == MULTIPART:
        with context.home.draft() as draft:
            advice = "Raise GENORISK_MAX_UPLOAD_BYTES, or give a path under the data root."
            upload = await receive_multipart(request, draft / "files", context.settings.max_upload_bytes, advice)
            options = DatasetOptions.parse(upload.fields | given_values(DatasetOptions, upload.fields), "form")
            record = await to_thread.run_sync(service.create_from_upload, context, upload, options, limiter=limiter)
    elif media_type(request) == "application/json":
        body = JsonRequest(request.scope, request.receive)
        await body.read()
        paths = DatasetFromPath.parse(await body.json(), "body")
        record = await to_thread.run_sync(service.create_from_root, context, paths, limiter=limiter)
    else:
        raise WrongMediaType(f"Send the files as {MULTIPART} (curl -F files=@FILE), or a path as application/json.")
    response.headers["Location"] = f"/v1/datasets/{record.id}"
    return Dataset.of(record)


@router.get("")
def list_datasets(context: CurrentContext, limit: Limit = None, offset: Offset = 0) -> list[Dataset]:
    """Newest first."""
    return [Dataset.of(record) for record in service.listing(context, limit, offset)]


@router.get("/{id}")
def get_dataset(context: CurrentContext, id: str) -> Dataset:
    return Dataset.of(service.get(context, id))


@router.delete("/{id}", status_code=204)
def delete_dataset(context: CurrentContext, id: str) -> None:
    """Refused while a queued or running job needs it."""
    service.delete(context, id)
