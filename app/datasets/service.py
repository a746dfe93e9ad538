"""Making, opening and deleting datasets."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import sqlalchemy as sa

from app.children.child import Failure
from app.children.parent import Interrupted
from app.children.work import convert_dataset
from app.context import Context
from app.datasets.paths import refuse_private, under_root
from app.datasets.schemas import DatasetFromPath, DatasetOptions
from app.db import DatasetRecord, JobRecord, new_id
from app.folders import add_with_folder, deleting
from app.home import means_a_full_disk
from app.http.uploads import Upload
from pipelines.data.dataset import Dataset
from pipelines.errors import InputError, some_of
from pipelines.formats.load import read_dataset, read_upload
from pipelines.formats.store import open_dataset

_ROLES = ("data", "phenotypes", "relationships")
# Each job that is submitted is checked against its dataset, which never changes.
_opened = lru_cache(4)(open_dataset)


def create_from_upload(context: Context, upload: Upload, options: DatasetOptions) -> DatasetRecord:
    """With `data` parts nothing is guessed: the files are read as the command would read them."""
    folder = upload.files[0].parent
    try:
        if "data" in upload.roles.values():
            return _create_under(folder, context, _named_by_role(upload, options))
        return _create(context, partial(read_upload, upload.files, options.read_options()), upload.files, options.name)
    except InputError as error:
        raise InputError(str(error).replace(f"{folder}/", "")) from None


def _named_by_role(upload: Upload, options: DatasetOptions) -> DatasetFromPath:
    data, phenotypes, matrix = ([file.name for file in upload.files if upload.roles[file] == it] for it in _ROLES)
    if others := [file.name for file, role in upload.roles.items() if role not in _ROLES]:
        raise InputError(f"Beside 'data' parts, send {some_of(others)} as one of {', '.join(_ROLES)}.")
    if len(phenotypes) > 1:
        raise InputError(f"{some_of(phenotypes)}: send one 'phenotypes' part, or everything as 'files' parts.")
    names = {"path": data, "phenotypes": next(iter(phenotypes), None), "relationships": next(iter(matrix), None)}
    return DatasetFromPath.parse(options.model_dump(exclude_unset=True) | names, "form")


def create_from_root(context: Context, request: DatasetFromPath) -> DatasetRecord:
    root, secrets = context.settings.data_root, os.environ.get("GENORISK_SECRETS_DIR")
    private = [context.home.flow_login, context.home.scratch.parent, *([Path(secrets)] if secrets else [])]
    refuse_private(root, (*request.path, request.phenotypes, request.relationships), private)
    return _create_under(root, context, request)


def _create_under(root: Path | None, context: Context, request: DatasetFromPath) -> DatasetRecord:
    locate = partial(under_root, root)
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
