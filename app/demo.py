"""`make demo`: a simulated cohort goes to the service over REST, and the default recipe trains on it."""

import tempfile
from pathlib import Path

import click

from app.cli.console import print_table, progress_display
from app.client import Client, local_service
from pipelines.errors import EngineError, InputError
from pipelines.simulate.cohort import simulate_cohort
from pipelines.simulate.settings import Simulation

COHORT = Simulation(samples=2000, variants=20_000, causal=20, heritability=0.7, seed=1)


@click.command()
@click.option("--recipe", default="auto", show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default="demo", show_default=True, metavar="DIR")
def demo(recipe: str, out: Path) -> None:
    """Train on a simulated cohort through a service of its own, and keep the results."""
    click.echo("Starting the service and H2O")
    try:
        with tempfile.TemporaryDirectory(prefix="genorisk-demo-") as name, local_service(Path(name, "home")) as started:
            client, _ = started
            click.echo(
                f"Simulating {COHORT.samples:,} people, {COHORT.variants:,} SNPs, {COHORT.causal} of them causal"
            )
            files = simulate_cohort(COHORT, Path(name, "cohort"))
            dataset = client.upload([files.prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")])
            click.echo(f"POST {client.url}/v1/datasets -> {dataset}")
            _train(client, dataset, recipe, out)
    except (InputError, EngineError) as error:
        raise click.ClickException(str(error)) from None


def _train(client: Client, dataset: str, recipe: str, out: Path) -> None:
    id = client.submit(kind="train", dataset=dataset, recipe=recipe)
    click.echo(f"POST {client.url}/v1/jobs -> {id} (recipe {recipe})")
    with progress_display() as on_progress:
        job = client.follow(id, on_progress)
    if job["state"] != "succeeded":
        log = client.call("GET", f"/jobs/{id}/log").text
        raise EngineError(f"The job did not succeed. Its log:\n{log}")
    out.mkdir(parents=True, exist_ok=True)
    client.download(job, out)
    click.echo()
    print_table(job["result"]["table"])
    click.echo("* chosen without the test rows, which influenced nothing\n")
    click.echo(f"{job['result']['summary']['verdict']['text']}\n")
    click.echo(f"Report: {(out / 'report.html').resolve()}")
    click.echo(f"Beside it: {', '.join(name for name in job['artifacts'] if name != 'report.html')}")
    click.echo("Next: docs/tutorial.md, or `.venv/bin/genorisk serve` for the web page and H2O Flow")


if __name__ == "__main__":
    demo()
