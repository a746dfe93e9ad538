"""The parts of a running service or worker, and the order in which they start and stop."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Request

from app.children.parent import Children
from app.db import Database, DatabaseUnavailable
from app.h2o_cluster import Cluster, open_cluster
from app.home import Home, open_home
from app.installation import open_database
from app.jobs.dispatcher import Dispatcher
from app.jobs.helper import LOOK_SECONDS, Helper
from app.jobs.leftovers import Leftovers
from app.jobs.queue import open_queues
from app.jobs.repeating import repeating
from app.jobs.roster import Roster
from app.jobs.runner import Runner
from app.jobs.states import States
from app.settings import AppSettings


@dataclass(frozen=True)
class Context:
    settings: AppSettings
    home: Home
    database: Database
    cluster: Cluster
    children: Children
    roster: Roster
    dispatcher: Dispatcher


@contextmanager
def open_context(settings: AppSettings, *, as_api: bool = True) -> Iterator[Context]:
    as_worker = settings.embedded_worker or not as_api
    with ExitStack() as stack:
        home = stack.enter_context(open_home(settings.home, as_api=as_api))
        database = stack.enter_context(open_database(settings, home))
        cluster = stack.enter_context(open_cluster(settings, home.scratch))
        # Nobody can open the Flow of a JVM that a worker has to itself.
        has_flow = as_api or settings.h2o_url is not None
        children = stack.enter_context(closing(Children(home, cluster, settings.threads, has_flow=has_flow)))
        states, leftovers = States(home, settings.max_attempts), Leftovers(home, database, children.sweeper)
        roster = Roster(settings, home, database, states)
        roster.vacate()
        leftovers.clear()

        stack.enter_context(_on_watch(roster, as_worker))
        runner = Runner(database, children, roster, states, leftovers)
        if as_worker:
            helper = Helper(settings, states, database, cluster, children, roster, runner)
            stack.enter_context(repeating("helping", helper.help_if_idle, LOOK_SECONDS))
        stack.callback(runner.close)
        url = sa.URL.create("sqlite", database=str(home.queue_database)) if database.embedded else database.engine.url
        queues = stack.enter_context(open_queues(url, home.seat, settings.queue_list() * as_worker, runner.run))
        dispatcher = Dispatcher(database, roster, queues)
        dispatcher.reconcile()
        stack.enter_context(repeating("dispatch", dispatcher.reconcile, roster.beat_seconds))
        stack.enter_context(repeating("leftovers", leftovers.clear, roster.beat_seconds))
        yield Context(settings, home, database, cluster, children, roster, dispatcher)


@contextmanager
def _on_watch(roster: Roster, as_worker: bool) -> Iterator[None]:
    keep_watch = partial(roster.keep_watch, as_worker=as_worker)
    keep_watch()
    try:
        with repeating("heartbeat", keep_watch, roster.beat_seconds):
            yield
    finally:
        with suppress(DatabaseUnavailable):
            roster.vacate()


async def _of_request(request: Request) -> Context:
    return request.app.state.context


CurrentContext = Annotated[Context, Depends(_of_request)]
