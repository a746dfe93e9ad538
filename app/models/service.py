"""Importing, exporting, using and deleting models."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from app.children.work import export_mojo
from app.context import Context
from app.db import JobRecord, ModelRecord, new_id
from app.errors import NotFound
from app.folders import add_with_folder, deleting
from app.home import flush_to_disk
from app.models.flow import load_stored_model
from app.models.folder import ARCHIVE, METRICS, write_model_folder
from app.models.schemas import InFlow
from pipelines.archive import load_model
from pipelines.explain.tables import feature_table
from pipelines.model import Model
from pipelines.scoring.inline import PredictRequest, PredictResponse, Scorer
from pipelines.scoring.pgs import write_pgs

_MODELS_IN_MEMORY = 8
_loaded = lru_cache(_MODELS_IN_MEMORY)(load_model)


@lru_cache(_MODELS_IN_MEMORY)
def _scorer(path: Path) -> Scorer:
    return Scorer(_loaded(path))


def create(context: Context, uploaded: Path) -> ModelRecord:
    with context.home.draft() as draft:
        record = ModelRecord(id=new_id(), job=None, summary=write_model_folder(uploaded, draft / "model"))
        add_with_folder(context.database, context.home, record, draft / "model")
    return record


def get(context: Context, id: str) -> ModelRecord:
    with context.database.reading() as session:
        return ModelRecord.find(session, id)


def listing(context: Context, limit: int | None, offset: int) -> Sequence[ModelRecord]:
    with context.database.reading() as session:
        return ModelRecord.newest_first(session, limit=limit, offset=offset)


def delete(context: Context, id: str) -> None:
    with deleting(context.database, context.home, ModelRecord, id) as session:
        JobRecord.refuse_if_needed(session, JobRecord.model, id)
    _scorer.cache_clear()
    _loaded.cache_clear()
    _remove_from_flow(context, id)


def load_into_flow(context: Context, id: str) -> InFlow:
    work = partial(load_stored_model, archive(context, id), id)
    try:
        key = context.children.run(work, new_id())
    finally:
        _check_not_deleted(context, id)
    return InFlow(flow_url=context.cluster.status().flow_url, key=key)


def _check_not_deleted(context: Context, id: str) -> None:
    """A model that was deleted while it was being loaded must not stay in Flow."""
    try:
        get(context, id)
    except NotFound:
        _remove_from_flow(context, id)
        raise


def _remove_from_flow(context: Context, id: str) -> None:
    """A trained model has its job's id, so this takes the job's other networks too."""
    context.children.sweeper.clear_job(id)
    context.children.sweeper.wait()


def archive(context: Context, id: str) -> Path:
    return context.home.model(get(context, id).id) / ARCHIVE


def stored_model(context: Context, id: str) -> Model:
    return _loaded(archive(context, id))


def metrics(context: Context, id: str) -> Path:
    path = archive(context, id).with_name(METRICS)
    if not path.exists():
        raise NotFound(f"The archive of model {id} holds no metrics.")
    return path


def features(context: Context, id: str, limit: int | None, offset: int) -> list[dict[str, Any]]:
    return feature_table(stored_model(context, id)).slice(offset, limit).to_pylist()


def predict(context: Context, id: str, request: PredictRequest) -> PredictResponse:
    return _scorer(archive(context, id)).score(request)


def pgs(context: Context, id: str) -> Path:
    return _exported(context, id, "pgs.txt", lambda source, path: write_pgs(_loaded(source), path))


def mojo(context: Context, id: str) -> Path:
    def write(source: Path, path: Path) -> None:
        context.children.run(partial(export_mojo, source, path), new_id())

    return _exported(context, id, "mojo.zip", write)


def _exported(context: Context, id: str, name: str, write: Callable[[Path, Path], object]) -> Path:
    """Written on the first request, and kept."""
    source = archive(context, id)
    if not source.with_name(name).exists():
        with context.home.draft() as draft:
            write(source, draft / name)
            flush_to_disk(draft)
            (draft / name).replace(archive(context, id).with_name(name))
    return source.with_name(name)
