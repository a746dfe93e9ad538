"""`genorisk serve`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from app.context import Context


@click.command()
@click.option("--host", metavar="ADDRESS", help="Any but loopback requires GENORISK_TOKENS. [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="0 takes any free port. [default: 8000]")
@click.option(
    "--home", type=click.Path(path_type=Path), metavar="DIR", help="The data folder. [default: genorisk-home]"
)
@click.option("--no-worker", is_flag=True, help="Leave all jobs to `genorisk worker`.")
def serve(host: str | None, port: int | None, home: Path | None, no_worker: bool) -> None:
    """Run the REST service, with its job queue and H2O."""
    from app.context import open_context
    from app.logs import set_up_logging
    from app.server import listen, serve_until_stopped
    from app.settings import AppSettings

    settings = AppSettings.load(host=host, port=port, home=home, embedded_worker=False if no_worker else None)
    set_up_logging(settings)
    with (
        suppress(KeyboardInterrupt),
        listen(settings) as listener,
        open_context(settings) as context,
    ):
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        click.echo(f"REST API:    {url}/v1 (reference: {url}/docs)")
        click.echo(f"Web page:    {url}/")
        click.echo(f"Data folder: {context.home.root}")
        _announce_flow(context)
        serve_until_stopped(context, listener)


def _announce_flow(context: "Context") -> None:
    status = context.cluster.status()
    if status.state == "unavailable" or status.address is None:
        click.echo(f"H2O is unavailable, so only recipes without it will run. {status.problem}")
        return
    click.echo(f"H2O Flow:    {status.flow_url}")
    if context.settings.h2o_url:
        click.echo("Flow login:  that of the configured cluster")
        return
    # Not printed: this output often ends up in a log that others can read.
    context.home.flow_login.write_text(f"user: {status.address.user}\npassword: {status.address.password}\n")
    click.echo(f"Flow login:  user {status.address.user}; the password is in {context.home.flow_login}")
