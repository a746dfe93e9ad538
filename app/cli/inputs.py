"""What a command's arguments name: files to read or to upload, or what a service already has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from app.cli.console import progress_display
from app.cli.flags import given_values
from pipelines.data.roles import Roles
from pipelines.formats.options import ReadOptions
from pipelines.tasks.task import Inputs, Task


def read_options(task: Task, options: Mapping[str, Any]) -> ReadOptions:
    given = ReadOptions.parse(given_values(ReadOptions, options))
    if not isinstance(task, Roles):
        return given
    return given.model_copy(update={"trait_columns": (*given.trait_columns, *task.named_columns())})


def read_inputs(task: Task, options: Mapping[str, Any]) -> Inputs:
    model = dataset = None
    if "model" in options:
        from pipelines.archive import load_model_or_score

        model = load_model_or_score(options["model"])
    if "data" in options:
        from pipelines.formats.load import read_dataset

        reading = read_options(task, options)
        with progress_display() as report:
            dataset = read_dataset(options["data"], options["phenotypes"], reading, options["relationships"], report)
    return Inputs.of(dataset, model)


def stored_id(kind: str, argument: Path) -> str | None:
    """The ID of an argument such as `dataset:ID`, unless a file has that name."""
    prefix, colon, id = str(argument).partition(":")
    return id if colon and prefix == kind and id.isalnum() and not argument.exists() else None


def filesets(options: Mapping[str, Any]) -> list[tuple[str, list[Path]]]:
    """Each input's role, with the files that belong together under its name."""
    from pipelines.formats.sources import find_source

    data = [path for path in options.get("data", ()) if not stored_id("dataset", path)]
    found = [("data", source.members()) for source in dict.fromkeys(map(find_source, data))]
    if options.get("phenotypes"):
        found.append(("phenotypes", [options["phenotypes"]]))
    if options.get("relationships"):
        from pipelines.formats.relationships import find_matrix_files

        found.append(("relationships", list(find_matrix_files([options["relationships"]]))))
    return found


def input_files(options: Mapping[str, Any]) -> list[Path]:
    others = [Path(path) for name in ("model", "recipe") if (path := options.get(name))]
    return [*(file for _, files in filesets(options) for file in files), *others]
