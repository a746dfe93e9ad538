"""A user's Python script, as docs/python.md has it: `python -m benchmarks.library JSON`."""

import json
import pkgutil
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any


def main(out: str, task: str | None, request: dict[str, Any], paths: dict[str, str]) -> None:
    """Without a task, the data is stored as the service would store it."""
    dataset = model = None
    if "data" in paths:
        from pipelines.formats.load import read_dataset

        dataset = read_dataset(Path(paths["data"]), Path(paths["phenotypes"]) if "phenotypes" in paths else None)
    if task is None:
        from pipelines.formats.store import save_dataset

        save_dataset(dataset, Path(out))
        return
    if "model" in paths:
        from pipelines.archive import load_model

        model = load_model(Path(paths["model"]))
    from pipelines.runtime import Runtime
    from pipelines.tasks.task import Inputs

    job, cluster = pkgutil.resolve_name(task).parse(request), None
    with ExitStack() as stack:
        if job.uses_h2o:
            from app.h2o_cluster import cluster_for_command

            cluster = stack.enter_context(cluster_for_command())
        job.run(Inputs.of(dataset, model), Path(out), Runtime(h2o=cluster))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
