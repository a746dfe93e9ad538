"""Databases: opening old ones, moving to PostgreSQL, and refusing a wrong pair of database and folder."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from app.db import Base, Database, DatasetRecord, JobRecord, new_id, now
from app.home import open_home
from app.installation import open_database, postgresql_url
from app.jobs.kinds import task_of
from app.jobs.settings import JobSettings
from pipelines.errors import InputError
from pipelines.formats.store import save_dataset


@pytest.fixture(autouse=True)
def umask_is_restored():
    os.umask(before := os.umask(0))
    yield
    os.umask(before)


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request):
    return request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else {}


@contextmanager
def opened(folder, **settings):
    with open_home(folder, as_api=False) as home, open_database(JobSettings(**settings), home) as database:
        yield database


def write_first_version(home, dataset, **request):
    """A folder as the single-process service left it when killed. Returns the ids of its jobs by state."""
    save_dataset(dataset, home / "datasets" / (dataset_id := new_id()))
    (home / "genorisk-scratch" / "tmpupload").mkdir(parents=True)
    jobs = {state: new_id() for state in ("failed", "running", "queued")}
    engine, config, tables = Database(home / "genorisk.sqlite").engine, Config(), sa.MetaData()
    config.set_main_option("script_location", "app:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
        tables.reflect(connection := config.attributes["connection"])
        row = {"id": dataset_id, "created_at": now(), "name": "old", "files": ["a.bed"], "summary": dataset.summary()}
        connection.execute(tables.tables["datasets"].insert(), row)
        ids = {"kind": request.get("kind", "association"), "dataset": dataset_id}
        for state, id in jobs.items():
            row = {"id": id, "created_at": now(), "state": state, "attempts": int(state != "queued"), **ids}
            row |= {"request": request | ids, "progress": 0, "message": "", "artifacts": []}
            connection.execute(tables.tables["jobs"].insert(), row)
    engine.dispose()
    return jobs


def test_the_first_versions_folder_opens_whole_on_either_database(settings, start_service, small_dataset, tmp_path):
    jobs = write_first_version(tmp_path, small_dataset)
    own = [tmp_path / folder / "notes" / "mine.txt" for folder in ("genorisk-work", "datasets")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.touch()
    with start_service(tmp_path, java=tmp_path / "absent", **settings) as service:
        assert [dataset["name"] for dataset in service.call("GET", "/datasets").json()] == ["old"]
        found = {state: service.follow(id) for state, id in jobs.items()}
        assert {state: (job["state"], job["attempts"]) for state, job in found.items()} == {
            "failed": ("failed", 1),
            "running": ("succeeded", 2),
            "queued": ("succeeded", 1),
        }
    assert all(path.exists() for path in own) and not (tmp_path / "genorisk-scratch" / "tmpupload").exists()
    assert (tmp_path / "genorisk-before-postgresql.sqlite").exists() == bool(settings)


@pytest.mark.parametrize(
    ("sent", "recipe"), [({"set": {"classifier.epochs": 2}}, "preterm"), ({"recipe": "linear"}, "linear")]
)
def test_a_job_of_the_first_version_keeps_the_recipe_that_it_was_accepted_with(small_dataset, tmp_path, sent, recipe):
    jobs = write_first_version(tmp_path, small_dataset, kind="train", **sent)
    with opened(tmp_path) as database, database.reading() as session:
        for state in ("queued", "running"):
            assert task_of(JobRecord.find(session, jobs[state]).request).resolved_recipe().name == recipe


def test_racing_migrations_make_the_tables_that_the_code_expects(settings, tmp_path):
    code = (
        "import sys, pathlib, alembic.command, app.installation as it, app.home, app.settings\n"
        "with app.home.open_home(pathlib.Path(sys.argv[1]), as_api=False) as home:\n"
        "    print(flush=True); input()\n"
        "    with it.open_database(app.settings.AppSettings(), home): pass"
    )
    environment = os.environ | {f"GENORISK_{name.upper()}": value for name, value in settings.items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment}
    racers = [subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda racer: racer.communicate(b"\n"), racers))
    assert [racer.returncode for racer in racers] == [0, 0, 0]
    with opened(tmp_path, **settings) as database, database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_text_and_numbers_that_postgresql_refuses_are_stored(settings, tmp_path):
    odd, id = "a\0\ud800", new_id()
    with opened(tmp_path, **settings) as database:
        with database.writing() as session:
            session.add(DatasetRecord(id=id, name=odd, files=[odd], summary={odd: float("nan")}))
        with database.reading() as session:
            record = DatasetRecord.find(session, id)
            assert (record.name, record.files, record.summary) == ("a\ufffd\ufffd", [odd], {odd: None})
            assert session.scalar(sa.select(JobRecord).filter_by(idempotency_key=odd)) is None


def test_a_folder_and_a_database_that_do_not_belong_together_are_refused(postgresql, tmp_path):
    def refuse(folder, cause, **settings):
        with pytest.raises(InputError, match=cause), opened(tmp_path / folder, **settings):
            pass

    ours = postgresql.new_database()
    with opened(tmp_path / "ours", **ours):
        (tmp_path / "ours" / "datasets" / new_id()).mkdir(parents=True)
    refuse("unshared", "not the data folder of this database", **ours)
    refuse("ours", "belongs to another database")
    refuse("ours", "belongs to another database", **postgresql.new_database())
    with opened(tmp_path / "embedded"):
        refuse("embedded", "in use with SQLite", **postgresql.new_database())
    with opened(tmp_path / "ours", **ours), opened(tmp_path / "embedded"):
        pass


@pytest.mark.parametrize("url", ["mysql://me:secret@127.0.0.1/db", "postgresql://me:secret@127.0.0.1:x/db", "secret"])
def test_a_bad_database_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="GENORISK_DATABASE_URL") as refusal:
        postgresql_url(JobSettings(database_url=url))
    assert "secret" not in str(refusal.value)


def test_a_worker_with_a_wrong_password_says_so_and_ends(postgresql, genorisk, monkeypatch, tmp_path):
    monkeypatch.setenv("GENORISK_DATABASE_URL", postgresql.new_database()["database_url"])
    monkeypatch.setenv("GENORISK_DATABASE_PASSWORD", "not-this-one")
    ended = genorisk("worker", "--check", "--home", tmp_path)
    assert ended.returncode == 1 and "password authentication failed" in ended.stderr
    assert "not-this-one" not in ended.stderr


def test_check_tells_whether_a_worker_of_this_machine_is_alive(service, genorisk, tmp_path):
    assert genorisk("worker", "--check", "--home", service.home).returncode == 0
    assert genorisk("worker", "--check", "--home", tmp_path).returncode == 1
    assert not list(tmp_path.iterdir())
