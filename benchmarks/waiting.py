"""What users wait for besides a job's own work."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from app.client import local_service
from app.h2o_cluster import cluster_for_command
from benchmarks.inputs import Files
from benchmarks.measure import GENORISK, Measurement, measure, watch
from benchmarks.ways import Job, command_line, until_h2o_is_up
from pipelines.engines.h2o.workspace import open_workspace
from pipelines.runtime import Runtime

_FRAME_COLUMNS = 5000


def first_run(job: Callable[[Files], Job], files: Files, out: Path) -> Measurement:
    """No kernel has been compiled yet."""
    with tempfile.TemporaryDirectory(dir=out) as cache:
        return measure(["env", f"NUMBA_CACHE_DIR={cache}", *command_line(job(files), out)])


def _h2o_start(files: Files, out: Path) -> Measurement:
    with ExitStack() as stack:
        return watch(lambda: stack.enter_context(cluster_for_command())())


def _h2o_transfer(files: Files, out: Path) -> Measurement:
    """A frame of dosages, there and back, as wide as the most that `preterm` selects."""
    shape = files.size.samples, min(_FRAME_COLUMNS, files.size.variants)
    values = np.random.default_rng(files.seed).integers(3, size=shape).astype(np.float32)
    with cluster_for_command() as cluster, open_workspace(Runtime(h2o=cluster)) as workspace:
        return watch(lambda: workspace.download(workspace.upload(values)))


def _service_start(files: Files, out: Path, *, with_h2o: bool) -> Measurement:
    def start() -> None:
        client, _ = stack.enter_context(local_service(Path(home)))
        client.call("GET", "/health")
        if with_h2o:
            until_h2o_is_up(client)

    with tempfile.TemporaryDirectory(dir=out) as home, ExitStack() as stack:
        return watch(start)


WAITS = {
    "help": ("cli", lambda files, out: measure([GENORISK, "--help"])),
    "help-run": ("cli", lambda files, out: measure([GENORISK, "run", "--help"])),
    "h2o-start": ("python", _h2o_start),
    "h2o-transfer": ("python", _h2o_transfer),
    "service-start": ("rest", partial(_service_start, with_h2o=False)),
    "service-start-with-h2o": ("rest", partial(_service_start, with_h2o=True)),
}
