"""The changes of a job's record that end an attempt without a result, and the job's log."""

from dataclasses import dataclass

import structlog

from app.db import JobRecord, now
from app.home import Home, append_to_log

logger = structlog.get_logger(__name__)


@dataclass(frozen=True)
class States:
    home: Home
    max_attempts: int

    def retry_or_fail(self, record: JobRecord, cause: str) -> None:
        if record.attempts < self.max_attempts:
            self.requeue(record, cause)
        else:
            self.fail(record, f"Gave up after attempt {record.attempts}. {cause}")

    def requeue(self, record: JobRecord, reason: str) -> None:
        """Its progress stays, as its finished stages do."""
        record.state, record.message = "queued", reason
        self.log(record.id, reason)
        logger.warning("job interrupted", job=record.id, kind=record.kind, attempts=record.attempts)

    def fail(self, record: JobRecord, error: str, *, refused: bool = False) -> None:
        record.state, record.error, record.message, record.finished_at = "failed", error, "Failed", now()
        record.refused = refused
        self.log(record.id, f"Failed: {error}")
        logger.info("job finished", job=record.id, kind=record.kind, state="failed")

    def log(self, job: str, line: str) -> None:
        append_to_log(self.home.job_log(job), line)
