"""Running a task in this process."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from app.cli.console import progress_display
from app.cli.inputs import input_files, read_inputs
from app.cli.results import ALWAYS_WRITTEN, Destination, announce
from pipelines.runtime import Runtime
from pipelines.tasks.task import Task

_FINISHING = b"\nFinishing with the best model so far. Press Ctrl-C again to abort and keep nothing.\n"


def run_here(task: Task, options: Mapping[str, Any]) -> None:
    out = Destination(options["out"], input_files(options))
    out.refuse_to_replace_inputs(ALWAYS_WRITTEN.get(task.kind, ()))
    inputs = read_inputs(task, options)
    task.check(inputs)
    with out.draft() as draft, ExitStack() as stack:
        cluster = None
        # A configured cluster outlives the command, so even a model trained elsewhere is worth showing in its Flow.
        if task.uses_h2o or os.environ.get("GENORISK_H2O_URL"):
            from app.h2o_cluster import cluster_for_command, cluster_on_demand

            cluster = stack.enter_context(cluster_on_demand() if task.h2o_is_optional else cluster_for_command())
        asked_to_finish = stack.enter_context(_finishing_on_interrupt()) if _has_a_best_so_far(task) else lambda: False
        with progress_display() as on_progress:
            result = task.run(inputs, draft, Runtime(on_progress, cluster, asked_to_finish=asked_to_finish))
        written = out.publish(draft)
    announce(result, written)


def _has_a_best_so_far(task: Task) -> bool:
    if task.kind != "train":
        return False
    from pipelines.tasks.train import TrainTask

    return isinstance(task, TrainTask) and task.resolved_recipe().searches


@contextmanager
def _finishing_on_interrupt() -> Iterator[Callable[[], bool]]:
    """Yields whether Ctrl-C was pressed. The JVM has a session of its own, so the terminal does not signal it."""
    pressed = False

    def on_first(number: int, frame: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # The signal may have come in the middle of a write to sys.stderr.
        os.write(2, _FINISHING)

    before = signal.signal(signal.SIGINT, on_first)
    try:
        yield lambda: pressed
    finally:
        signal.signal(signal.SIGINT, before)
