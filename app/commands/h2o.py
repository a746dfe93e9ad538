"""`genorisk h2o`."""

import time
from contextlib import closing, suppress
from pathlib import Path

import click


@click.command()
@click.option("--node", metavar="HOST:PORT", help="Which of GENORISK_H2O_NODES this is. [default: the only one]")
@click.option(
    "--home", type=click.Path(path_type=Path), metavar="DIR", help="For the node's files. [default: genorisk-home]"
)
@click.option("--check", is_flag=True, help="Start nothing, and exit 0 if the whole cluster is ready.")
def h2o(node: str | None, home: Path | None, check: bool) -> None:
    """Run one node of an H2O cluster that services and workers share."""
    from app.h2o_cluster import open_cluster
    from app.h2o_cluster.shared_node import start_shared_node
    from app.settings import AppSettings
    from pipelines.errors import EngineError, InputError

    settings = AppSettings.load(h2o_node=node, home=home)
    if not settings.h2o_members:
        raise InputError("Set GENORISK_H2O_NODES to every node of the cluster, such as 127.0.0.1:54321.")
    if check:
        with open_cluster(settings) as cluster:
            cluster.address()
        return
    with suppress(KeyboardInterrupt), closing(start_shared_node(settings)) as cluster:
        announced = None
        while (status := cluster.status()).state != "unavailable":
            if status.state == "ready" and status.generation != announced:
                click.echo(f"H2O is ready on {settings.h2o_nodes}. Flow: {status.flow_url}")
                announced = status.generation
            time.sleep(0.2)
        raise EngineError(status.problem)
