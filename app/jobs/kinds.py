"""Every task is a kind of job. Its request is the task's settings plus the ids of what it needs."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, create_model

from pipelines.discovery import subclasses_under
from pipelines.tasks.recipe_task import RecipeTask
from pipelines.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    task.model_fields["kind"].default: task for task in subclasses_under("pipelines.tasks", Task)
}


def request_model(task: type[Task]) -> type[Task]:
    ids: dict[str, Any] = {need: (str, Field(description=f"The id of a {need}.")) for need in task.needs}
    return create_model(task.__name__.removesuffix("Task") + "Job", __base__=task, __doc__=task.__doc__, **ids)


def task_of(request: Mapping[str, Any]) -> Task:
    task = TASKS[request["kind"]]
    return task.parse({name: value for name, value in request.items() if name not in task.needs})


def queue_of(task: Task) -> str:
    return "gpu" if isinstance(task, RecipeTask) and "torch" in task.resolved_recipe().engines else "cpu"
