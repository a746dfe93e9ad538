"""A task as a command: its flags, and the request that they make."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from app.cli.flags import flags_for, given_values
from app.cli.local import run_here
from app.threads import limit_threads
from pipelines.formats.options import ReadOptions
from pipelines.schema import parse_assignment
from pipelines.tasks.task import Task

_PATH = click.Path(path_type=Path)


def task_command(name: str, task_type: type[Task]) -> click.Command:
    parameters: list[click.Parameter] = []
    if "model" in task_type.needs:
        parameters.append(click.Argument(["model"], type=_PATH))
    parameters.append(click.Option(["--out"], type=_PATH, metavar="DIR", help="Where to write the results. [required]"))
    parameters += flags_for(task_type)
    parameters.append(
        click.Option(
            ["--set", "assignments"], multiple=True, metavar="KEY=VALUE", help="Change any setting by its dotted key."
        )
    )
    if "dataset" in task_type.needs:
        parameters += [
            click.Argument(["data"], type=_PATH, nargs=-1, required=True),
            click.Option(["--phenotypes"], type=_PATH, metavar="FILE", help="A table of outcomes and covariates."),
            click.Option(["--relationships"], type=_PATH, metavar="FILE", help="A GCTA or PLINK relationship matrix."),
            *flags_for(ReadOptions, skip=task_type.model_fields),
        ]
    parameters += [
        click.Option(["--threads"], type=click.IntRange(1, 1024), metavar="N", help="[default: every core]"),
        click.Option(
            ["--server"],
            envvar="GENORISK_SERVER",
            show_envvar=True,
            metavar="URL",
            help="Run it on this service. Its token goes in GENORISK_TOKEN.",
        ),
        click.Option(["--detach"], is_flag=True, help="With --server, in place of --out: only print the job's id."),
    ]
    return click.Command(
        name, params=parameters, help=task_type.__doc__, callback=lambda **options: _run(task_type, options)
    )


def parse_request(task_type: type[Task], options: Mapping[str, Any]) -> Task:
    values = given_values(task_type, options)
    assignments = dict(map(parse_assignment, options["assignments"]))
    if "recipe" not in task_type.model_fields:
        return task_type.parse(values).overridden(assignments)
    from pipelines.recipe import preset_names, read_recipe

    recipe = values.get("recipe")
    if recipe and recipe not in preset_names() and (recipe.endswith(".toml") or Path(recipe).is_file()):
        values["recipe"] = read_recipe(Path(recipe))
    return task_type.parse({**values, "set": assignments})


def _run(task_type: type[Task], options: Mapping[str, Any]) -> None:
    if options["detach"] and (options["out"] or not options["server"]):
        raise click.UsageError("--detach needs --server, and no --out: `genorisk jobs follow` fetches the results.")
    if not (options["detach"] or options["out"]):
        raise click.UsageError("Missing option '--out'.")
    limit_threads(options["threads"])
    task = parse_request(task_type, options)
    if options["server"]:
        from app.cli.remote import run_on_service

        run_on_service(task, options)
    else:
        run_here(task, options)
