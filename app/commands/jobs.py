"""`genorisk jobs`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.console import print_table, printable

if TYPE_CHECKING:
    from app.client import Client

_server = click.option(
    "--server",
    envvar="GENORISK_SERVER",
    default="http://127.0.0.1:8000",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The service. Its token goes in GENORISK_TOKEN.",
)


def _job_id(context: click.Context, parameter: click.Parameter, id: str) -> str:
    if not (id.isascii() and id.isalnum()):
        raise click.BadParameter("`genorisk jobs list` shows the ids.")
    return id


def _of_one_job(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("id", callback=_job_id)(_server(command))


def _connect(server: str) -> AbstractContextManager["Client"]:
    from app.cli.remote import connect

    return connect(server)


@click.group()
def jobs() -> None:
    """List, follow and stop the jobs of a running service."""


@jobs.command("list")
@click.option("--state", type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N")
@_server
def list_jobs(state: str | None, limit: int, server: str) -> None:
    """Show the newest jobs."""
    with _connect(server) as client:
        found = client.call("GET", "/jobs", params={"limit": limit} | ({"state": state} if state else {})).json()
    print_table([_row(job) for job in found])


def _row(job: dict[str, Any]) -> dict[str, str]:
    return {
        **{name: job[name] for name in ("id", "kind", "state")},
        "progress": f"{job['progress']:.0%}",
        "submitted (UTC)": job["created_at"][:16].replace("T", " "),
        "message": (job["error"] or job["message"]).partition("\n")[0][:80],
    }


@jobs.command()
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Where to write the results.")
@_of_one_job
def follow(id: str, server: str, out: Path | None) -> None:
    """Wait for a job, show its result and, with --out, fetch its files."""
    from app.cli import remote
    from app.cli.results import Destination

    with _connect(server) as client:
        remote.follow(client, id, Destination(out) if out else None)


@jobs.command()
@_of_one_job
def log(id: str, server: str) -> None:
    """Print a job's log so far."""
    with _connect(server) as client:
        click.echo(printable(client.call("GET", f"/jobs/{id}/log").text), nl=False)


@jobs.command()
@_of_one_job
def cancel(id: str, server: str) -> None:
    """Stop a job and keep nothing of it."""
    with _connect(server) as client:
        client.call("POST", f"/jobs/{id}/cancel")
    click.echo(f"Job {id} is cancelled.")


@jobs.command()
@_of_one_job
def finish(id: str, server: str) -> None:
    """Have a search end with its best model so far."""
    with _connect(server) as client:
        client.call("POST", f"/jobs/{id}/finish")
    click.echo(f"Job {id} starts nothing new, and keeps its best model so far.")
