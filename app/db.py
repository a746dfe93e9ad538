"""The records of datasets, jobs, models and workers. Their contents are files in the data folder."""

import json
import re
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, Mapped, Session, mapped_column

from app.errors import Conflict, NotFound
from pipelines.errors import EngineError, InputError, some_of

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")

_WAIT_SECONDS = 60
_WRITERS_LOCK = int.from_bytes(b"genorisk")
POSTGRESQL_OPTIONS = {
    "client_encoding": "utf8",
    # The system would take from minutes to hours to give up on a server that has vanished.
    "connect_timeout": 10,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}


class DatabaseUnavailable(EngineError):
    """It is down, locked or full. Whether an interrupted commit took effect is unknown."""


def new_id() -> str:
    return secrets.token_hex(8)


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{16}", text) is not None


def now() -> datetime:
    return datetime.now(UTC)


class _Moment(sa.TypeDecorator[datetime]):
    """SQLite forgets the time zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and value.tzinfo is None else value


class _Text(sa.TypeDecorator[str]):
    """PostgreSQL refuses NUL, and both databases refuse half of a surrogate pair."""

    impl = sa.String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", value)


def _strict_json(value: object) -> str:
    """PostgreSQL refuses NaN."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda constant: None))


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        dict[str, Any]: sa.JSON,
        list[str]: sa.JSON,
        str: _Text,
        datetime: _Moment,
        JobState: sa.String,
    }


class Record(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @classmethod
    def find(cls, session: Session, id: str) -> Self:
        record = session.get(cls, id) if is_id(id) else None
        if record is None:
            plural = cls.__tablename__
            raise NotFound(f"There is no {plural.removesuffix('s')} {id[:80]!r}. GET /v1/{plural} lists them.")
        return record

    @classmethod
    def newest_first(
        cls, session: Session, *conditions: sa.ColumnElement[bool], limit: int | None, offset: int
    ) -> Sequence[Self]:
        query = sa.select(cls).where(*conditions).order_by(cls.created_at.desc(), cls.id)
        return session.scalars(query.limit(limit).offset(offset)).all()


class DatasetRecord(Record):
    __tablename__ = "datasets"

    name: Mapped[str]
    files: Mapped[list[str]]
    summary: Mapped[dict[str, Any]]


class ModelRecord(Record):
    __tablename__ = "models"

    job: Mapped[str | None]
    summary: Mapped[dict[str, Any]]


class JobRecord(Record):
    """The truth about a job. The queue only decides when, and on which worker, it gets its turn."""

    __tablename__ = "jobs"

    kind: Mapped[str]
    request: Mapped[dict[str, Any]]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True, index=True)
    dataset: Mapped[str | None]
    model: Mapped[str | None]
    state: Mapped[JobState] = mapped_column(default="queued", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    progress: Mapped[float] = mapped_column(default=0.0)
    message: Mapped[str] = mapped_column(default="Waiting for a worker")
    error: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    artifacts: Mapped[list[str]] = mapped_column(default=list)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    queue: Mapped[str] = mapped_column(default="cpu")
    worker: Mapped[str | None]
    shift: Mapped[str | None]
    """Names the latest attempt, which alone may change the record while the job runs."""
    finishing: Mapped[bool] = mapped_column(default=False)
    refused: Mapped[bool] = mapped_column(default=False)

    @classmethod
    def refuse_if_needed(cls, session: Session, column: InstrumentedAttribute[str | None], id: str) -> None:
        if jobs := session.scalars(sa.select(cls.id).where(column == id, cls.state.in_(UNFINISHED))).all():
            raise Conflict(f"Unfinished jobs need this {column.key}: {some_of(jobs)}. Cancel them or wait.")


class WorkerRecord(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    queues: Mapped[list[str]]
    slots: Mapped[int]
    threads: Mapped[int]
    started_at: Mapped[datetime]
    heartbeat_at: Mapped[datetime]
    """By the database's clock, as the machines' own may differ."""


class InstallationRecord(Base):
    """One row, which pairs the database with its data folder."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)


class Database:
    def __init__(self, place: Path | sa.URL) -> None:
        """A SQLite file, or a PostgreSQL database."""
        self.embedded = isinstance(place, Path)
        options: dict[str, Any]
        if isinstance(place, Path):
            place = sa.URL.create("sqlite", database=str(place))
            options = {"connect_args": {"timeout": _WAIT_SECONDS}, "pool_size": 16, "max_overflow": -1}
        else:
            options = {"connect_args": POSTGRESQL_OPTIONS, "pool_size": 8, "max_overflow": 0, "pool_pre_ping": True}
        self.engine = sa.create_engine(place, json_serializer=_strict_json, hide_parameters=True, **options)
        self._reader = self.engine if self.embedded else self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # Waiting here takes no connection from the readers, and is fairer than SQLite's sleeps.
        self._writer = threading.Lock()

    def migrate(self) -> None:
        """Of processes that start together, the first migrates while the others wait."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "app:migrations")
        if self.embedded:
            self.let_readers_pass_writers()
        with self.writing(stall_seconds=0) as session:
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise InputError(f"{self.engine.url.database} is from a newer genorisk; upgrade. ({error})") from None

    def let_readers_pass_writers(self) -> None:
        with self.reading() as session:
            session.execute(sa.text("PRAGMA journal_mode=WAL"))

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with _outages_explained(), Session(self._reader) as session:
            yield session

    @contextmanager
    def writing(self, stall_seconds: int = 10) -> Iterator[Session]:
        """One writer at a time, so what is read in the block still holds when it commits.

        PostgreSQL drops a writer that stalls, so that a frozen machine cannot hold up the others.
        """
        with self._writer, _outages_explained(), Session(self.engine, expire_on_commit=False) as session:
            if self.embedded:
                session.execute(sa.text("BEGIN IMMEDIATE"))
            else:
                limit = sa.func.set_config("idle_in_transaction_session_timeout", f"{stall_seconds}s", True)
                session.execute(sa.select(limit, sa.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
            yield session
            session.commit()

    def clock(self, session: Session) -> datetime:
        return now() if self.embedded else session.execute(sa.select(sa.func.clock_timestamp())).scalar_one()


@contextmanager
def _outages_explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError:
        raise DatabaseUnavailable("The database is unavailable: it does not answer.") from None
    except sa.exc.DBAPIError as error:
        if not (isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
            raise
        cause = str(error.orig).partition("\n")[0]
        raise DatabaseUnavailable(f"The database is unavailable: {cause}") from None
