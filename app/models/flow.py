"""A child's work: loading a stored model into H2O, for Flow."""

from pathlib import Path

from pipelines.archive import load_model
from pipelines.runtime import Runtime

_MARK = "stored"


def load_stored_model(archive: Path, id: str, runtime: Runtime) -> str:
    """Returns its key, which is that of an earlier load if H2O still has it."""
    from pipelines.engines.h2o.keys import finished_key
    from pipelines.engines.h2o.workspace import open_workspace
    from pipelines.scoring.mojo import load_into_flow

    with open_workspace(runtime) as workspace:
        for key in workspace.connection.keys("Models"):
            if key.endswith(f"_{_MARK}_{id}"):
                return key
    model = load_model(archive)
    key = finished_key(id, f"{model.name} {_MARK}")
    load_into_flow(model, key, runtime)
    return key
