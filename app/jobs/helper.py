"""An idle worker takes stages of another's job, until none is left or it gets a job of its own."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa
import structlog

from app.children.parent import Children, ShuttingDown
from app.children.shifts import Shift, entries
from app.children.work import help_with_job
from app.db import UNFINISHED, Database, DatabaseUnavailable, JobRecord
from app.h2o_cluster import Cluster
from app.jobs.kinds import task_of
from app.jobs.roster import Roster, route
from app.jobs.runner import Runner, assignment_for
from app.jobs.settings import JobSettings
from app.jobs.states import States
from app.stages.board import open_offers

LOOK_SECONDS = 0.1

logger = structlog.get_logger(__name__)


class _CalledAway(Exception):
    pass


@dataclass(frozen=True)
class Helper:
    settings: JobSettings
    states: States
    database: Database
    cluster: Cluster
    children: Children
    roster: Roster
    runner: Runner
    _failed_at: set[str | None] = field(default_factory=set)
    """Attempts, by their shift. Their leaders do the stage themselves, and report it if the fault is the job's."""

    def help_if_idle(self) -> None:
        if self.runner.is_idle and (jobs := self._wanting_help()):
            self._help(random.choice(jobs))

    def _wanting_help(self) -> list[JobRecord]:
        ids = [work.name for work in entries(self.states.home.work) if open_offers(work)]
        if not ids:
            return []
        with self.database.reading() as session:
            workers = self.roster.alive(session)
            jobs = session.scalars(sa.select(JobRecord).filter_by(state="running").where(JobRecord.id.in_(ids))).all()
        return [
            job
            for job in jobs
            if job.shift not in self._failed_at
            and route(job.queue, workers) in self.settings.queue_list()
            and (self.cluster.status().state == "ready" or not task_of(job.request).uses_h2o)
        ]

    def _help(self, job: JobRecord) -> None:
        shift = Shift.new(self.states.home, job.id)
        assignment = assignment_for(self.states.home, job, shift)
        logger.info("helping", job=job.id)
        try:
            shift.begin()
            work, watch = partial(help_with_job, assignment), partial(self._watch, shift)
            self.children.run(work, shift.h2o_name, assignment.log, watch)
        except (_CalledAway, ShuttingDown):
            pass
        except Exception as error:
            if shift.lease.exists():
                self._failed_at.add(job.shift)
                self.states.log(job.id, f"{shift.worker} stopped helping. {error}")
        finally:
            shift.end()

    def _watch(self, shift: Shift, progress: float, message: str) -> None:
        if not self.runner.is_idle:
            raise _CalledAway
        with suppress(DatabaseUnavailable), self.database.reading() as session:
            has_lease = shift.lease.exists()
            state = session.scalar(sa.select(JobRecord.state).filter_by(id=shift.job))
            # After a success the child leaves by itself, and so its networks stay in Flow.
            if state != "succeeded" and not (has_lease and state in UNFINISHED):
                raise _CalledAway
