"""Removing what ended jobs and lost workers leave in the data folder and on H2O."""

import shutil

import sqlalchemy as sa

from app.children.shifts import Shift, all_shifts, entries, shifts_in
from app.children.sweeper import Sweeper
from app.db import UNFINISHED, Database, JobRecord, WorkerRecord, is_id
from app.folders import finish_interrupted_changes, unrecorded_folders
from app.home import Home


class Leftovers:
    def __init__(self, home: Home, database: Database, sweeper: Sweeper) -> None:
        self._home, self._database, self._sweeper = home, database, sweeper

    def clear(self) -> None:
        # Listed first, as a worker enters the roster before it begins a shift.
        shifts = all_shifts(self._home)
        with self._database.reading() as session:
            workers = set(session.scalars(sa.select(WorkerRecord.id)))
        for shift in shifts:
            if is_id(shift.job) and shift.worker not in workers:
                self.clear_shift(shift)
        for work in entries(self._home.work):
            # A user may have had a folder of that name before it held ours.
            if is_id(work.name):
                self.clear_job_if_ended(work.name)
        finish_interrupted_changes(self._database, self._home)
        self._home.clear_vacant_scratch()

    def clear_shift(self, shift: Shift) -> None:
        if shift.folder.exists():
            self._sweeper.clear_job(shift.h2o_name)
            shift.end()

    def clear_job_if_ended(self, id: str) -> None:
        home = self._home
        with self._database.reading() as session:
            state = session.scalar(sa.select(JobRecord.state).filter_by(id=id))
            if state in UNFINISHED:
                return
            # An attempt may have moved its results into place and died before its commit.
            unrecorded = unrecorded_folders(session, home, id)
        if state is None:
            # It was deleted as it began, or this is not the database that ran it. Results are then not ours to remove.
            unrecorded = [] if home.artifacts(id).exists() else [home.job(id)]
        elif state != "succeeded":
            unrecorded.append(home.artifacts(id))
        if state != "succeeded":
            for shift in shifts_in(home.work / id):
                self.clear_shift(shift)
            self._sweeper.clear_job(id)
        for folder in (*unrecorded, home.work / id):
            shutil.rmtree(folder, ignore_errors=True)
