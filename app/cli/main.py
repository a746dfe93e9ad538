"""The entry point. A command's modules are imported only when it is asked for."""

import ast
import importlib
import importlib.util
import pkgutil
import signal
import sys
from pathlib import Path

import click

import app.commands
import pipelines.tasks
from pipelines.errors import EngineError, InputError

SHORT_NAMES = {"train": "run", "association": "assoc"}


class _Commands(click.Group):
    """One command per module of `pipelines.tasks` and of `app.commands`."""

    def _modules(self) -> dict[str, str]:
        return {
            SHORT_NAMES.get(module.name, module.name): f"{package.__name__}.{module.name}"
            for package in (pipelines.tasks, app.commands)
            for module in pkgutil.iter_modules(package.__path__)
            if not module.name.endswith("task")
        }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        outlines = [click.Command(name, help=_description(name, module)) for name, module in self._modules().items()]
        click.Group(commands=outlines).format_commands(ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules():
            return None
        module = importlib.import_module(self._modules()[cmd_name])
        if module.__package__ == app.commands.__name__:
            return getattr(module, cmd_name)
        from app.cli.task_command import task_command
        from pipelines.discovery import subclasses_in
        from pipelines.tasks.task import Task

        return task_command(cmd_name, subclasses_in(module, Task)[0])


def _description(command: str, module: str) -> str | None:
    """The docstring of the command's function or task, from its source: importing them all takes half a second."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    return next(
        ast.get_docstring(node)
        for node in ast.parse(Path(spec.origin).read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and (node.name == command or node.name.endswith("Task"))
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="genorisk")
def commands() -> None:
    """Disease-risk models from GWAS, exome and expression cohorts."""


def main(arguments: list[str] | None = None) -> None:
    # Unwinding removes half-written results and this job's H2O keys.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        commands(arguments, prog_name="genorisk")
    except (InputError, EngineError, OSError) as error:
        from app.cli.console import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
