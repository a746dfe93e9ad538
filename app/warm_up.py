"""`python -m app.warm_up` runs the usual jobs on a tiny cohort, so that no real one waits for kernels to compile."""

import tempfile
from pathlib import Path

from pipelines.formats.load import read_dataset
from pipelines.runtime import Runtime
from pipelines.simulate.cohort import simulate_cohort
from pipelines.simulate.settings import Simulation
from pipelines.tasks.association import AssociationTask
from pipelines.tasks.epistasis import EpistasisTask
from pipelines.tasks.qc import QcTask
from pipelines.tasks.task import Inputs
from pipelines.tasks.train import TrainTask


def warm_up() -> None:
    tasks = (
        QcTask.parse({}),
        QcTask.parse({"profile": "anderson"}),
        AssociationTask.parse({"pcs": 0}),
        AssociationTask.parse({"pcs": 2}),
        EpistasisTask.parse({"order": 2}),
        TrainTask.parse({"set": {"routes": ["elastic-net", "epistasis", "jmi"], "inner_folds": 2}}),
    )
    with tempfile.TemporaryDirectory() as folder:
        files = simulate_cohort(Simulation.parse({"samples": 200, "variants": 1000, "ld_block": 2}), Path(folder, "x"))
        inputs = Inputs.of(read_dataset(files.prefix), None)
        for task in tasks:
            task.run(inputs, Path(tempfile.mkdtemp(dir=folder)), Runtime())


if __name__ == "__main__":
    warm_up()
