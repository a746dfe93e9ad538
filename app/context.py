"""The parts of a running service, and the order in which they start and stop."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from app.children.parent import Children
from app.db import Database
from app.h2o_cluster import Cluster, open_cluster
from app.home import Home, open_home
from app.jobs.queue import open_queue
from app.jobs.runner import Runner
from app.settings import AppSettings


@dataclass(frozen=True)
class Context:
    settings: AppSettings
    home: Home
    database: Database
    cluster: Cluster
    children: Children
    enqueue: Callable[[str], None]


@contextmanager
def open_context(settings: AppSettings) -> Iterator[Context]:
    with ExitStack() as stack:
        home = stack.enter_context(open_home(settings.home))
        cluster = stack.enter_context(open_cluster(settings, home.scratch))
        database = Database(home.database)
        stack.callback(database.engine.dispose)
        database.migrate()
        children = stack.enter_context(closing(Children(home, cluster, settings.threads)))
        runner = Runner(home, database, children, settings.max_attempts)
        unfinished = runner.reclaim()
        enqueue = stack.enter_context(open_queue(home.queue_database, settings.concurrent_jobs, runner.run))
        # The queue recovers its own; this is for a death between recording a job and queueing it.
        for job in unfinished:
            enqueue(job)
        yield Context(settings, home, database, cluster, children, enqueue)


async def _of_request(request: Request) -> Context:
    return request.app.state.context


CurrentContext = Annotated[Context, Depends(_of_request)]
