"""Opening the database that belongs to a data folder.

Records and files are only of use together, so each side holds the installation's id and a wrong pair is refused.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.db import Base, Database, InstallationRecord, WorkerRecord, new_id
from app.home import Home, flush_to_disk, locked
from app.jobs.settings import JobSettings
from pipelines.errors import InputError

_MARK = "genorisk-installation.txt"
_SQLITE_IN_USE = "genorisk-sqlite.lock"
_RESERVED_BYTES = 8 << 20


def postgresql_url(settings: JobSettings) -> sa.URL | None:
    if settings.database_url is None:
        return None
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or not url.database:
        raise InputError("GENORISK_DATABASE_URL: give postgresql://USER@HOST/DATABASE, or leave it unset for SQLite.")
    password = settings.database_password.get_secret_value() if settings.database_password else None
    return url.set(drivername="postgresql+psycopg", password=password)


@contextmanager
def open_database(settings: JobSettings, home: Home) -> Iterator[Database]:
    url = postgresql_url(settings)
    database = Database(url or home.database)
    with ExitStack() as stack:
        stack.callback(database.engine.dispose)
        # SQLite does not wait for other processes when it changes a file's journal mode.
        with locked(home.root / "genorisk-start.lock", fcntl.LOCK_EX):
            if database.embedded:
                if (home.root / _MARK).exists() and not home.database.exists():
                    raise _belongs_elsewhere(home)
                stack.enter_context(locked(home.root / _SQLITE_IN_USE, fcntl.LOCK_SH))
                queue = Database(home.queue_database)
                queue.let_readers_pass_writers()
                queue.engine.dispose()
            database.migrate()
            _pair(database, home)
            if database.embedded:
                _reserve_room_for_writes(database, home)
        yield database


def _reserve_room_for_writes(database: Database, home: Home) -> None:
    """On a full disk, jobs must still be marked as failed and datasets deleted. SQLite reuses its log's space."""
    with database.writing(), suppress(OSError), Path(f"{home.database}-wal").open("r+b") as log:
        os.posix_fallocate(log.fileno(), 0, _RESERVED_BYTES)


def _pair(database: Database, home: Home) -> None:
    mark = home.root / _MARK
    has_sqlite_too = not database.embedded and home.database.exists()
    with database.writing(stall_seconds=0) as session:
        if session.scalar(sa.select(InstallationRecord.id)) is None:
            if has_sqlite_too:
                _copy_records(home, session)
            elif mark.exists() and _has_files(home):
                raise _belongs_elsewhere(home)
            # The mark comes first: a start that dies before its commit can then be repeated.
            with home.draft() as draft:
                (draft / _MARK).write_text(id := new_id())
                flush_to_disk(draft)
                (draft / _MARK).replace(mark)
            session.add(InstallationRecord(id=id))
        elif not mark.exists() or session.get(InstallationRecord, mark.read_text().strip()) is None:
            raise InputError(
                f"--home {home.root} is not the data folder of this database. "
                f"The API and all workers need the same folder, which holds {_MARK}."
            )
    if has_sqlite_too:
        home.database.rename(_unused(home.database.with_name("genorisk-before-postgresql.sqlite")))


def _has_files(home: Home) -> bool:
    return any(any(home.root.glob(f"{kind}/*")) for kind in ("datasets", "models", "jobs"))


def _unused(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-{new_id()}") if path.exists() else path


def _belongs_elsewhere(home: Home) -> InputError:
    return InputError(
        f"--home {home.root} belongs to another database; check GENORISK_DATABASE_URL. "
        f"To start afresh with no records of its files, delete {_MARK} there."
    )


def _copy_records(home: Home, target: Session) -> None:
    """A folder that has been served from SQLite brings its records to an empty PostgreSQL database."""
    source = Database(home.database)
    try:
        with locked(home.root / _SQLITE_IN_USE):
            source.migrate()
            with source.reading() as session:
                for table in set(Base.metadata.sorted_tables) - {WorkerRecord.__table__, InstallationRecord.__table__}:
                    if rows := session.execute(table.select()).mappings().all():
                        target.execute(table.insert(), list(map(dict, rows)))
    except BlockingIOError:
        raise InputError(f"--home {home.root} is in use with SQLite. Stop that service and its workers.") from None
    finally:
        source.engine.dispose()
