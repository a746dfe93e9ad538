"""`genorisk worker`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from app.settings import AppSettings


@click.command()
@click.option("--home", type=click.Path(path_type=Path), metavar="DIR", help="The service's data folder.")
@click.option("--queues", metavar="cpu,gpu", help="Which kinds of job to take. [default: cpu]")
@click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="For each job. [default: every core]")
@click.option("--check", is_flag=True, help="Start nothing; exit with 0 if a worker of this machine is alive.")
def worker(home: Path | None, queues: str | None, threads: int | None, check: bool) -> None:
    """Run a service's jobs, on its machine or on another."""
    from app.settings import AppSettings

    settings = AppSettings.load(home=home, queues=queues, threads=threads)
    if check:
        _check(settings)
    else:
        _work(settings)


def _work(settings: "AppSettings") -> None:
    from app.context import open_context
    from app.logs import set_up_logging

    set_up_logging(settings)
    with suppress(KeyboardInterrupt), open_context(settings, as_api=False) as context:
        click.echo(f"Worker:      {context.home.seat} ({', '.join(settings.queue_list())})")
        click.echo(f"Data folder: {context.home.root}")
        if (status := context.cluster.status()).address is None:
            click.echo(f"H2O is unavailable, so jobs that need it will fail here. {status.problem}")
        while True:
            signal.pause()


def _check(settings: "AppSettings") -> None:
    import sqlalchemy as sa

    from app.db import Database, WorkerRecord
    from app.home import Home, host_name
    from app.installation import postgresql_url
    from app.jobs.roster import with_fresh_heartbeat

    place = postgresql_url(settings) or Home(settings.home.expanduser(), seat="").database
    alive = []
    if not isinstance(place, Path) or place.exists():
        database = Database(place)
        with database.reading() as session:
            if sa.inspect(session.connection()).has_table(WorkerRecord.__tablename__):
                alive = list(with_fresh_heartbeat(database, session, settings.worker_timeout))
        database.engine.dispose()
    if not (own := [worker.id for worker in alive if worker.host == host_name()]):
        raise click.ClickException(f"No worker on {host_name()} has a fresh heartbeat.")
    click.echo(f"Alive: {', '.join(own)}")
