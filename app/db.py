"""The records of datasets, jobs and models. Their contents are files in the data folder."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, Mapped, Session, mapped_column

from app.errors import Conflict, NotFound
from pipelines.errors import InputError, some_of

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime:
    return datetime.now(UTC)


class _Moment(sa.TypeDecorator[datetime]):
    """SQLite forgets the time zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value and value.tzinfo is None else value


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        dict[str, Any]: sa.JSON,
        list[str]: sa.JSON,
        datetime: _Moment,
        JobState: sa.String,
    }


class Record(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @classmethod
    def find(cls, session: Session, id: str) -> Self:
        record = session.get(cls, id) if re.fullmatch("[0-9a-f]{16}", id) else None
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

    @classmethod
    def refuse_if_needed(cls, session: Session, column: InstrumentedAttribute[str | None], id: str) -> None:
        if jobs := session.scalars(sa.select(cls.id).where(column == id, cls.state.in_(UNFINISHED))).all():
            raise Conflict(f"Unfinished jobs need this {column.key}: {some_of(jobs)}. Cancel them or wait.")


class Database:
    def __init__(self, path: Path) -> None:
        url = sa.URL.create("sqlite", database=str(path))
        self.engine = sa.create_engine(url, connect_args={"timeout": 60}, pool_size=16, max_overflow=-1)

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "app:migrations")
        with self.engine.connect() as connection:
            # Polling clients then never wait for a writer.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.writing() as session:
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise InputError(f"{self.engine.url.database} is from a newer genorisk; upgrade. ({error})") from None

    def reading(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One writer at a time, so what is read in the block still holds when it commits."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.execute(sa.text("BEGIN IMMEDIATE"))
            yield session
