"""Running a task in this process, as a command."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from app.cli.console import print_table, printable, progress_display
from app.cli.flags import flags_for, given_values
from app.threads import limit_threads
from pipelines.data.roles import Roles
from pipelines.errors import InputError, some_of
from pipelines.formats.options import ReadOptions
from pipelines.runtime import Runtime
from pipelines.schema import parse_assignment
from pipelines.tasks.task import Inputs, Task

_PATH = click.Path(path_type=Path)


def task_command(name: str, task_type: type[Task]) -> click.Command:
    parameters: list[click.Parameter] = []
    if "model" in task_type.needs:
        parameters.append(click.Argument(["model"], type=_PATH))
    parameters.append(
        click.Option(["--out"], type=_PATH, required=True, metavar="DIR", help="Where to write the results.")
    )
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
    parameters.append(
        click.Option(["--threads"], type=click.IntRange(1, 1024), metavar="N", help="[default: every core]")
    )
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


def _read_inputs(task: Task, options: Mapping[str, Any]) -> Inputs:
    model = dataset = None
    if "model" in options:
        from pipelines.archive import load_model_or_score

        model = load_model_or_score(options["model"])
    if "data" in options:
        from pipelines.formats.load import read_dataset

        read_options = ReadOptions.parse(given_values(ReadOptions, options))
        if isinstance(task, Roles):
            named = (*read_options.trait_columns, *task.named_columns())
            read_options = read_options.model_copy(update={"trait_columns": named})
        dataset = read_dataset(options["data"], options["phenotypes"], read_options, options["relationships"])
    return Inputs.of(dataset, model)


def _refuse_to_replace_inputs(targets: list[Path], options: Mapping[str, Any]) -> None:
    from pipelines.formats.sources import find_source

    given = [file for path in options.get("data", ()) for file in find_source(path).members()]
    given += [path for name in ("phenotypes", "model") if (path := options.get(name))]
    if clashes := [path.name for path in targets if path.exists() and any(map(path.samefile, given))]:
        raise InputError(
            f"--out {options['out']}: the results would replace {some_of(sorted(clashes))}, given as input. "
            "Nothing was changed; choose another folder."
        )


def _run(task_type: type[Task], options: Mapping[str, Any]) -> None:
    limit_threads(options["threads"])
    task, out = parse_request(task_type, options), options["out"]
    inputs = _read_inputs(task, options)
    task.check(inputs)
    with ExitStack() as stack:
        # Results replace those of an earlier run only once all of them are whole.
        try:
            out.mkdir(parents=True, exist_ok=True)
            draft = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=out, prefix=".writing-")))
        except OSError as error:
            raise InputError(f"--out {out}: cannot write there ({error.strerror}).") from None
        cluster = None
        # A configured cluster outlives the command, so even a model trained elsewhere is worth showing in its Flow.
        if task.uses_h2o or os.environ.get("GENORISK_H2O_URL"):
            from app.h2o_cluster import cluster_for_command

            cluster = stack.enter_context(cluster_for_command())
        with progress_display() as on_progress:
            result = task.run(inputs, draft, Runtime(on_progress, cluster))
        _refuse_to_replace_inputs([out / path.name for path in draft.iterdir()], options)
        written = [path.replace(out / path.name) for path in sorted(draft.iterdir())]
    for note in result.notes:
        click.echo(printable(note), err=True)
    print_table(result.table)
    for path in written:
        click.echo(f"Wrote {path}")
