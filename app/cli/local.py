"""Running a task in this process."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from app.cli.console import progress_display
from app.cli.inputs import input_files, read_inputs
from app.cli.results import ALWAYS_WRITTEN, Destination, announce
from pipelines.runtime import Runtime
from pipelines.tasks.task import Task


def run_here(task: Task, options: Mapping[str, Any]) -> None:
    out = Destination(options["out"], input_files(options))
    out.refuse_to_replace_inputs(ALWAYS_WRITTEN.get(task.kind, ()))
    inputs = read_inputs(task, options)
    task.check(inputs)
    with out.draft() as draft, ExitStack() as stack:
        cluster = None
        # A configured cluster outlives the command, so even a model trained elsewhere is worth showing in its Flow.
        if task.uses_h2o or os.environ.get("GENORISK_H2O_URL"):
            from app.h2o_cluster import cluster_for_command

            cluster = stack.enter_context(cluster_for_command())
        with progress_display() as on_progress:
            result = task.run(inputs, draft, Runtime(on_progress, cluster))
        written = out.publish(draft)
    announce(result, written)
