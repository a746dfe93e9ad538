"""Making, opening and deleting datasets."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import sqlalchemy as sa

from app.children.child import Failure
from app.children.parent import Interrupted
from app.children.work import convert_dataset
from app.context import Context
from app.datasets.paths import under_root
from app.datasets.schemas import DatasetFromPath, DatasetOptions
from app.db import DatasetRecord, JobRecord, new_id
from app.folders import add_with_folder, deleting
from app.home import means_a_full_disk
from pipelines.data.dataset import Dataset
from pipelines.errors import InputError, some_of
from pipelines.formats.load import read_dataset, read_upload
from pipelines.formats.store import open_dataset

# Each job that is submitted is checked against its dataset, which never changes.
_opened = lru_cache(4)(open_dataset)


def create_from_upload(context: Context, files: Sequence[Path], options: DatasetOptions) -> DatasetRecord:
    try:
        return _create(context, partial(read_upload, files, options.read_options()), files, options.name)
    except InputError as error:
        raise InputError(str(error).replace(f"{files[0].parent}/", "")) from None


def create_from_path(context: Context, request: DatasetFromPath) -> DatasetRecord:
    locate = partial(under_root, context.settings.data_root)
    data = [locate(path) for path in request.path]
    phenotypes, relationships = (locate(path) if path else None for path in (request.phenotypes, request.relationships))
    read = partial(read_dataset, data, phenotypes, request.read_options(), relationships)
    return _create(context, read, [*data, *filter(None, (phenotypes, relationships))], request.name)


def _create(context: Context, read: Callable[[], Dataset], files: Sequence[Path], name: str | None) -> DatasetRecord:
    id, names = new_id(), [file.name for file in files]
    with context.home.draft() as draft:
        try:
            # In a child, so that no damaged file can take the service down with a native reader.
            summary = context.children.run(partial(convert_dataset, read, draft / "dataset"), id)
        except (Failure, Interrupted, OSError) as error:
            if means_a_full_disk(error):
                raise
            raise InputError(f"{some_of(names)} could not be read; check the files for damage. {error}") from None
        record = DatasetRecord(id=id, name=name or files[0].stem, files=names, summary=summary)
        add_with_folder(context.database, context.home, record, draft / "dataset")
    return record


def get(context: Context, id: str) -> DatasetRecord:
    with context.database.reading() as session:
        return DatasetRecord.find(session, id)


def listing(context: Context, limit: int | None, offset: int) -> Sequence[DatasetRecord]:
    with context.database.reading() as session:
        return DatasetRecord.newest_first(session, limit=limit, offset=offset)


def stored_dataset(context: Context, id: str) -> Dataset:
    return _opened(context.home.dataset(get(context, id).id))


def delete(context: Context, id: str) -> None:
    with deleting(context.database, context.home, DatasetRecord, id) as session:
        JobRecord.refuse_if_needed(session, JobRecord.dataset, id)
        jobs = session.scalars(sa.select(JobRecord.id).filter_by(dataset=id)).all()
    _opened.cache_clear()
    context.children.sweeper.clear_uploads(jobs)
    context.children.sweeper.wait()
