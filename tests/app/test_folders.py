"""A folder never outlasts its record, whenever its process is killed, and no folder with a record is lost."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import pytest
import sqlalchemy as sa

from app import folders
from app.db import DatasetRecord, JobRecord, ModelRecord, new_id
from app.home import move_into_place, open_home
from app.installation import open_database
from app.jobs.leftovers import Leftovers
from app.jobs.settings import JobSettings


class Killed(BaseException):
    """Nothing in `app.folders` acts while it unwinds, so the disk is left as SIGKILL would leave it."""


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    settings = request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else {}
    os.umask(umask := os.umask(0))
    with open_home(tmp_path, as_api=False) as home, open_database(JobSettings(**settings), home) as database:
        yield database, home
    os.umask(umask)


def add(database, home, id):
    (draft := home.scratch / id).mkdir()
    (draft / "matrix.bin").touch()
    folders.add_with_folder(database, home, DatasetRecord(id=id, name="a", files=[], summary={}), draft)


def clear(database, home):
    Leftovers(home, database, Mock()).clear()
    assert not list(home.changes.iterdir())


def test_a_kill_between_the_move_and_the_commit_leaves_no_folder(store, monkeypatch):
    def move_and_die(draft, place):
        move_into_place(draft, place)
        raise Killed

    home, kept, lost = store[1], new_id(), new_id()
    add(*store, kept)
    monkeypatch.setattr(folders, "move_into_place", move_and_die)
    with suppress(Killed):
        add(*store, lost)
    assert home.dataset(lost).exists()
    clear(*store)
    assert list(home.dataset(kept).parent.iterdir()) == [home.dataset(kept)]


def test_a_kill_after_a_deletions_commit_leaves_no_folder_and_spares_the_jobs_model(store, monkeypatch):
    (database, home), id = store, new_id()
    with database.writing() as session:
        session.add(JobRecord(id=id, kind="train", request={}, state="succeeded"))
        session.add(ModelRecord(id=id, job=id, summary={}))
    for folder in (home.artifacts(id), home.model(id)):
        folder.mkdir(parents=True)
    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(folders, "_remove", Mock(side_effect=Killed))
        with folders.deleting(*store, JobRecord, id):
            pass
    assert home.job(id).exists()
    clear(*store)
    assert not home.job(id).exists() and home.model(id).exists()


def test_a_folder_that_is_about_to_get_its_record_stays(store, monkeypatch):
    moved, may_commit, id = threading.Event(), threading.Event(), new_id()

    def move_and_pause(draft, place):
        move_into_place(draft, place)
        moved.set()
        may_commit.wait()

    monkeypatch.setattr(folders, "move_into_place", move_and_pause)
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(add, *store, id)
        assert moved.wait(60)
        clearing = pool.submit(clear, *store)
        with suppress(TimeoutError):
            clearing.result(0.2)
        may_commit.set()
        adding.result(), clearing.result()
    assert (store[1].dataset(id) / "matrix.bin").exists()


def test_a_database_from_an_older_backup_costs_no_folder(store):
    (database, home), dataset, job = store, new_id(), new_id()
    add(*store, dataset)
    # The job's worker was killed just after it had published.
    for folder in (home.artifacts(job), home.model(job), home.work / job):
        folder.mkdir(parents=True)
    with database.writing() as session:
        session.execute(sa.delete(DatasetRecord))
    clear(*store)
    assert home.dataset(dataset).exists() and home.artifacts(job).exists() and home.model(job).exists()
