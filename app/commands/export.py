"""`genorisk export`."""

from pathlib import Path

import click

from pipelines.errors import InputError


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["pgs", "mojo"]),
    required=True,
    help="A PGS Catalog scoring file (linear models; gzipped if FILE ends in .gz), or an H2O MOJO (networks).",
)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The file to write.")
def export(model: Path, format_name: str, out: Path) -> None:
    """Write a stored model in a format that other programs score."""
    from app.cli.results import draft_in
    from pipelines.archive import load_model

    loaded = load_model(model)
    if out.exists() and out.samefile(model):
        raise InputError(f"--out {out} is the model itself; give another name.")
    with draft_in(out.parent, out) as folder:
        draft = folder / out.name
        if format_name == "pgs":
            from pipelines.scoring.pgs import write_pgs

            write_pgs(loaded, draft)
        else:
            from app.h2o_cluster import cluster_for_command
            from pipelines.runtime import Runtime
            from pipelines.scoring.mojo import write_mojo

            with cluster_for_command() as cluster:
                write_mojo(loaded, draft, Runtime(h2o=cluster))
        draft.replace(out)
    click.echo(f"Wrote {out}")
