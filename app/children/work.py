"""What the service has a child do. Each function takes the child's `Runtime` last."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from app.children.shifts import Shift
from app.home import append_to_log, flush_to_disk
from app.jobs.curves import CurveWriter
from app.models.folder import ARCHIVE, write_model_folder
from app.stages.keeper import Keeper
from pipelines.archive import load_model
from pipelines.data.dataset import Dataset
from pipelines.formats.load import read_dataset
from pipelines.formats.store import open_dataset, save_dataset
from pipelines.runtime import Runtime
from pipelines.tasks.simulate import PREFIX, SimulateTask
from pipelines.tasks.task import Inputs, Task


@dataclass(frozen=True)
class Outputs:
    """An attempt's folders, ready to be moved into place."""

    result: dict[str, Any]
    artifacts: Path
    dataset: tuple[Path, dict[str, Any]] | None
    """The folder and summary of a dataset that the job made."""
    model: tuple[Path, dict[str, Any]] | None


def convert_dataset(read: Callable[[], Dataset], folder: Path, runtime: Runtime) -> dict[str, Any]:
    dataset = read()
    save_dataset(dataset, folder)
    flush_to_disk(folder)
    return dataset.summary()


@dataclass(frozen=True)
class Assignment:
    """What a child needs to take part in a job."""

    shift: Shift
    dataset: Path | None
    archive: Path | None
    curves: Path
    log: Path
    idle_workers: int = 0
    """How many are expected to come and help."""

    def begin(self, runtime: Runtime) -> tuple[Dataset | None, Keeper]:
        dataset = open_dataset(self.dataset) if self.dataset else None
        finish = self.shift.finish_request
        runtime = replace(runtime, on_epoch=CurveWriter(self.curves).add, asked_to_finish=finish.exists)
        return dataset, Keeper(self.shift, runtime, dataset, partial(append_to_log, self.log), self.idle_workers)


def help_with_job(assignment: Assignment, runtime: Runtime) -> None:
    with suppress(CancelledError), assignment.begin(runtime)[1] as keeper:
        keeper.help_until_idle()


def run_task(task: Task, assignment: Assignment, runtime: Runtime) -> Outputs:
    dataset, keeper = assignment.begin(runtime)
    inputs = Inputs.of(dataset, load_model(assignment.archive) if assignment.archive else None)
    draft = assignment.shift.folder
    artifacts = draft / "artifacts"
    artifacts.mkdir()
    with keeper:
        result = task.run(inputs, artifacts, keeper.runtime)
    flush_to_disk(artifacts)
    new_dataset = new_model = None
    if isinstance(task, SimulateTask):
        from pipelines.simulate.cohort import SimulatedFiles

        files, folder = SimulatedFiles(artifacts / PREFIX), draft / "dataset"
        new_dataset = folder, convert_dataset(lambda: read_dataset(files.prefix, files.phenotypes), folder, runtime)
    if (artifacts / ARCHIVE).exists():
        new_model = draft / "model", write_model_folder(artifacts / ARCHIVE, draft / "model")
    record = {"summary": dict(result.summary), "table": list(map(dict, result.table)), "notes": list(result.notes)}
    return Outputs(record, artifacts, new_dataset, new_model)


def export_mojo(archive: Path, path: Path, runtime: Runtime) -> None:
    from pipelines.scoring.mojo import write_mojo

    write_mojo(load_model(archive), path, runtime)
