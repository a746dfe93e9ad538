"""Where a dataset's files come from: the parts of an upload, or the data root."""

import os
from dataclasses import replace
from pathlib import Path

from app.context import Context
from app.datasets import service
from app.datasets.paths import refuse_private
from app.datasets.schemas import DatasetFromPath, DatasetOptions
from app.db import DatasetRecord
from app.http.uploads import Upload
from pipelines.errors import InputError, some_of

_ROLES = ("data", "phenotypes", "relationships")


def create_from_root(context: Context, request: DatasetFromPath) -> DatasetRecord:
    secrets = os.environ.get("GENORISK_SECRETS_DIR")
    private = [context.home.flow_login, context.home.scratch.parent, *([Path(secrets)] if secrets else [])]
    refuse_private(context.settings.data_root, (*request.path, request.phenotypes, request.relationships), private)
    return service.create_from_path(context, request)


def create_from_parts(context: Context, upload: Upload, options: DatasetOptions) -> DatasetRecord:
    """With `data` parts nothing is guessed: the files are read as the command would read them."""
    if "data" not in upload.roles.values():
        return service.create_from_upload(context, upload.files, options)
    data, phenotypes, matrix = ([file.name for file in upload.files if upload.roles[file] == it] for it in _ROLES)
    if others := [file.name for file, role in upload.roles.items() if role not in _ROLES]:
        raise InputError(f"Beside 'data' parts, send {some_of(others)} as one of {', '.join(_ROLES)}.")
    if len(phenotypes) > 1:
        raise InputError(f"{some_of(phenotypes)}: send one 'phenotypes' part, or everything as 'files' parts.")
    names = {"path": data, "phenotypes": next(iter(phenotypes), None), "relationships": next(iter(matrix), None)}
    request = DatasetFromPath.parse(options.model_dump(exclude_unset=True) | names, "form")
    folder = upload.files[0].parent
    rooted = replace(context, settings=context.settings.model_copy(update={"data_root": folder}))
    try:
        return service.create_from_path(rooted, request)
    except InputError as error:
        raise InputError(str(error).replace(f"{folder}/", "")) from None
