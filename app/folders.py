"""Adding and deleting a record together with its folder, so that a kill between the two leaves no data behind.

Each change first puts a note in the data folder, and only a folder with a note is ever removed for want of a record.
No client was told that such a folder is stored, or one has asked to delete it, so not even a wrong database costs data.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.orm import Session

from app.db import Database, DatasetRecord, JobRecord, ModelRecord, Record, is_id, new_id
from app.home import Home, flush_entry, means_a_full_disk, move_into_place


def add_with_folder(database: Database, home: Home, record: DatasetRecord | ModelRecord, draft: Path) -> None:
    with database.writing() as session:
        note = _note(home, record.id)
        move_into_place(draft, _folders(home, record.id)[type(record)])
        session.add(record)
    note.unlink(missing_ok=True)


@contextmanager
def deleting(database: Database, home: Home, kind: type[Record], id: str) -> Iterator[Session]:
    """The record and its folder go after the block, which may refuse by raising."""
    with database.writing() as session:
        record = kind.find(session, id)
        yield session
        note = _note(home, id)
        session.delete(record)
        session.flush()
        unrecorded = unrecorded_folders(session, home, id)
    _remove(unrecorded, note)


def finish_interrupted_changes(database: Database, home: Home) -> None:
    for note in [note for note in home.changes.iterdir() if is_id(note.stem)]:
        # A note is made in its writer's turn, so by our turn that change is committed or never will be.
        with database.writing() as session:
            unrecorded = unrecorded_folders(session, home, note.stem)
        _remove(unrecorded, note)


def unrecorded_folders(session: Session, home: Home, id: str) -> list[Path]:
    """A job shares its id with the dataset or model that it makes."""
    return [folder for kind, folder in _folders(home, id).items() if session.get(kind, id) is None]


def _folders(home: Home, id: str) -> dict[type[Record], Path]:
    return {DatasetRecord: home.dataset(id), ModelRecord: home.model(id), JobRecord: home.job(id)}


def _note(home: Home, id: str) -> Path:
    note = home.changes / f"{id}.{new_id()}"
    try:
        note.touch()
        flush_entry(home.changes)
    except OSError as error:
        # Deleting is how a full disk is freed.
        if not means_a_full_disk(error):
            raise
    return note


def _remove(folders: list[Path], note: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    note.unlink(missing_ok=True)
